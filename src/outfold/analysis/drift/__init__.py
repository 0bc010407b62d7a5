"""Drift detection: two-sample tests, importance weighting, and a model's drift reference."""
