"""Typed columns as the matrices that models take. All of it is learnt inside a fold."""
