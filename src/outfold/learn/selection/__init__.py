"""Feature selection. Each method sees the training rows of one fold only."""
