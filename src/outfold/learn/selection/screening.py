"""Univariate screening, and what else the selection methods share.

Each method takes `unit_columns` of the features, the `response` basis of the target and a seed,
and returns positions of columns, the best first.
"""

import numpy as np
from scipy.special import fdtrc

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target

MAX_COLUMNS = 500  # that pass the screen; the methods' time grows with the square of this
TOLERANCE = 1e-7  # a column with less than this share of its variance left adds nothing new


def most_kept(rows: int) -> int:
    """Criteria that are derived for many rows fail as the columns near the rows in number."""
    return int(np.clip(rows // 4, 1, 150))


def response(y: Floats, target: Target) -> Floats:
    """Orthonormal, centred columns that span the target: one for a number, or classes - 1.

    Least squares on these is linear regression for a number and discriminant analysis for classes.
    """
    raw = y[:, None] == np.unique(y) if target.classes else y[:, None]
    basis, sizes, _ = np.linalg.svd(raw - raw.mean(axis=0), full_matrices=False)
    return basis[:, sizes > 1e-9 * np.abs(raw).max()]


def unit_columns(X: Floats) -> Floats:
    """Centred columns of length 1, whose products are correlations. A constant becomes zeros."""
    centred = X - X.mean(axis=0, dtype=float)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-9, lengths, np.inf)


def explained(columns: Floats, basis: Floats) -> Floats:
    """Each unit column's R² with the target."""
    return np.minimum(((basis.T @ columns) ** 2).sum(axis=0), 1.0)


def p_values(columns: Floats, basis: Floats) -> Floats:
    """Each unit column's F test: of a slope for a number, of equal means for classes."""
    share = explained(columns, basis)
    between = basis.shape[1]
    within = max(len(basis) - between - 1, 1)
    return fdtrc(between, within, share / between * within / np.maximum(1 - share, 1e-300))


def strongest(columns: Floats, basis: Floats, most: int) -> Ints:
    """Positions of the columns with the highest R², best first."""
    return np.argsort(-explained(columns, basis), kind="stable")[:most]
