"""What a life cycle goes by: which rows are new, which to train on, and which model is better."""
