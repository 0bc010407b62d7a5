"""Monitoring a model on a new batch: the expected score, delayed labels and the verdict."""
