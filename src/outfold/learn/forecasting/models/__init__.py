"""The models. Each takes a `Panel` and a seed, and gives series x steps, or NaN if it cannot."""
