"""Each feature's leave-one-out R² with the target, for leakage detection and for screening."""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.data.structure.columns import numbers_of


def centred_target(problem: Problem) -> Floats:
    """The target, or an indicator for each class, scaled so that its squares sum to 1."""
    y = problem.y[:, None]
    raw = y == np.unique(y) if problem.target.classes else y
    centred = raw - raw.mean(axis=0)
    return centred / (np.linalg.norm(centred) or 1.0)


def single_feature_scores(problem: Problem) -> pd.Series:
    """Each feature's leave-one-out R², highest first."""
    # Shuffled, so that ties do not inherit the order of a file that is sorted by target.
    shuffled = np.random.default_rng(0).permutation(len(problem))
    target = centred_target(problem)[shuffled]
    shares = {}
    for name, column in problem.features.items():
        values = numbers_of(column)[shuffled]
        if column.dtype.kind in "fiubM":
            shares[name] = _by_neighbours(values, target)
        else:
            shares[name] = share_by_level(pd.factorize(values)[0] + 1, target)
    return pd.Series(shares, dtype=float).sort_values(ascending=False, kind="stable")


def share_by_level(codes: Ints, target: Floats) -> float:
    """R² of predicting each row by the other rows of its level."""
    sums = np.column_stack([np.bincount(codes, weights=part) for part in target.T])
    others = np.maximum(np.bincount(codes) - 1, 1)
    return float(1 - ((target - (sums[codes] - target) / others[codes, None]) ** 2).sum())


def _by_neighbours(values: Floats, target: Floats) -> float:
    """R² of predicting each row by the rows on either side of it, in order of value."""
    ordered = target[np.argsort(values, kind="stable")]
    reach = int(np.clip(np.sqrt(len(values)) / 3, 2, 20))
    sums = np.vstack([np.zeros(target.shape[1]), np.cumsum(ordered, axis=0)])
    at = np.arange(len(values))
    low, high = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(values))
    predicted = (sums[high] - sums[low] - ordered) / np.maximum(high - low - 1, 1)[:, None]
    return float(1 - ((ordered - predicted) ** 2).sum())
