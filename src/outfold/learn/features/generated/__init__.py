"""Automated feature generation inside the fold, screened against a probe model."""
