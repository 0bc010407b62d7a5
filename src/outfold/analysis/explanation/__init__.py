"""Explanations: feature importance and effects, Shapley values, and conformal prediction."""
