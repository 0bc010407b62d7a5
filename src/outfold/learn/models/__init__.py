"""The model families, and what they have in common."""
