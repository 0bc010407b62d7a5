"""Prefect flows, one a file. They order tasks and nothing else."""
