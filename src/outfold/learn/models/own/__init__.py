"""The user's own scikit-learn estimators, as a model family."""
