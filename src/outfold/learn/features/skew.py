"""The inverse hyperbolic sine (asinh) transform, for right-skewed columns."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.stats import skewness


def compress(numbers: Floats, floor: Floats, knee: Floats) -> Floats:
    """A straight line up to the knee, and a logarithm above it."""
    return np.arcsinh((numbers - floor) / knee)


def long_tails(numbers: Floats, least_skew: float = 0.75) -> tuple[Ints, Floats, Floats]:
    """The columns that are skewed to the right, their floors, and the mildest knee for each."""
    numbers = numbers[:: 1 + len(numbers) // 5000]
    skewed = np.flatnonzero(skewness(numbers) > least_skew)
    numbers = numbers[:, skewed]
    floor = np.minimum(np.fmin.reduce(numbers, axis=0), 0)
    knees = np.nanmean(numbers - floor, axis=0) * np.array([[2], [1 / 2], [1 / 8], [1 / 32]])
    left = np.abs([skewness(compress(numbers, floor, knee)) for knee in knees])
    gentlest = (left <= left.min(axis=0) + 0.25).argmax(axis=0)
    return skewed, floor, knees[gentlest, np.arange(len(skewed))]
