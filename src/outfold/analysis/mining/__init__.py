"""Unsupervised mining: clustering and association rules."""
