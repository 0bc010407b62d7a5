"""Samples that answer a question about drift as well as the whole table would."""

import numpy as np

from outfold.core.arrays import Ints


def sample_size(columns: int) -> int:
    """With this many rows a side, chance is far smaller than any shift that matters."""
    return int(np.clip(2_000_000 // max(columns, 1), 4_000, 50_000))


def halves(units: Ints, seed: int) -> Ints:
    """True for the rows of every other unit, taken in a random order."""
    _, numbers = np.unique(units, return_inverse=True)
    order = np.random.default_rng(seed).permutation(numbers.max(initial=-1) + 1)
    return order[numbers] % 2 == 1
