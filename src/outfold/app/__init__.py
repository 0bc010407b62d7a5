"""The command line and the Python API. Both start the same flows."""
