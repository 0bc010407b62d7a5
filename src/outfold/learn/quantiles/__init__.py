"""Conditional quantiles, learnt from the out-of-fold errors of a fitted ensemble."""
