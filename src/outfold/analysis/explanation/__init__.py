"""What a model relies on, why a row got its prediction, and how sure it is."""
