"""Each kind of source, as batches of untyped cells."""
