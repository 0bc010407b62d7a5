"""Prefect tasks. Each joins one library call to its input and output."""
