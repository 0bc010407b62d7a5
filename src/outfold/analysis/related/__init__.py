"""What related tables mean for the folds, whether one leaks, and what each adds."""
