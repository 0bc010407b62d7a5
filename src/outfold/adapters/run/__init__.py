"""One flow run: its inputs, early checks, workers, progress, record and results."""
