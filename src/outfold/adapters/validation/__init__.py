"""Profiles of tables, and the contract that later batches are held to."""
