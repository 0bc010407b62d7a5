"""Ways to choose columns. Each sees the training rows of one fold only."""
