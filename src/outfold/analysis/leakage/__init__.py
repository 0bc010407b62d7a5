"""Leakage detection: features that give the target away."""
