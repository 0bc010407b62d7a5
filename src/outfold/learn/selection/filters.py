"""Filter methods of feature selection, which fit no model."""

import numpy as np
from scipy.linalg import qr
from scipy.stats import false_discovery_control

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import MAX_COLUMNS, p_values, strongest

# The customary values of the three filters.
FALSE_DISCOVERY_RATE, HIGHEST_CORRELATION, VARIANCE_KEPT = 0.1, 0.9, 0.95


def by_significance(columns: Floats, basis: Floats, seed: int) -> Ints:
    """Univariate F tests, with Benjamini and Hochberg's control of false discoveries."""
    adjusted = false_discovery_control(p_values(columns, basis))
    return strongest(columns, basis, int((adjusted <= FALSE_DISCOVERY_RATE).sum()))


def by_redundancy(columns: Floats, basis: Floats, seed: int) -> Ints:
    """Of highly correlated columns, keep the one most related to the target."""
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    close = np.abs(kept.T @ kept) > HIGHEST_CORRELATION
    # A constant is not even correlated with itself.
    keep = close.diagonal().copy()
    for column in range(len(keep)):
        if keep[column]:
            keep[column + 1 :] &= ~close[column, column + 1 :]
    return screened[keep]


def by_components(columns: Floats, basis: Floats, seed: int) -> Ints:
    """One column for each leading principal component, so the model reads the user's columns."""
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    variances, loadings = np.linalg.eigh(kept.T @ kept)
    count = 1 + int((np.cumsum(variances[::-1]) < VARIANCE_KEPT * variances.sum()).sum())
    # Pivoting picks the columns that best span those components.
    pivots = qr(loadings[:, -count:].T, mode="r", pivoting=True)[1]
    return screened[np.sort(pivots[:count])]
