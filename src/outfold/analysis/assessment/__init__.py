"""Model assessment: the choice of folds, baselines, the learning curve and nested validation."""
