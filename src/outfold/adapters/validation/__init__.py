"""Runs Great Expectations. analysis/validation learns the suite and judges the results."""
