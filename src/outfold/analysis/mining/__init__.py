"""Patterns in a table that has no target."""
