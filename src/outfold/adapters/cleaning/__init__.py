"""`outfold clean`, and the retention of scheduled jobs."""
