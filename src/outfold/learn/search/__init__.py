"""Model selection: which candidates are tried, their cross-validation, and stacking."""
