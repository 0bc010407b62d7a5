"""Prefect's server, the connection to it, and cancelling a flow run."""
