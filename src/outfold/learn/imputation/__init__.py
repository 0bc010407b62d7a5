"""Imputers, which are fitted on training rows and kept in a model."""
