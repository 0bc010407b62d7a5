"""Champion/challenger retraining: the rows to train and compare on, and the promotion rule."""
