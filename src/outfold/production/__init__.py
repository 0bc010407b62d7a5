"""What a life cycle decides by: which rows are new, which to train on, and which model is better."""
