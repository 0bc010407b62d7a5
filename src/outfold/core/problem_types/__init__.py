"""Problem types."""
