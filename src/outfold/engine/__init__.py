"""The search: candidates on folds, their combination, and the final fit."""
