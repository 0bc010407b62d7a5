"""Cross-fitting: features that are learnt from the target, without letting a row see its own."""

from collections.abc import Callable

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem

_FOLDS = 5  # as in scikit-learn's TargetEncoder
_MAX_CLASSES = 8  # each class adds a column to every encoded feature


def target_matrix(problem: Problem) -> Floats:
    """The target as centred columns of unit variance: itself, or its commonest classes."""
    if problem.target.classes:
        counts = np.bincount(problem.y, minlength=problem.target.outputs)
        commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_CLASSES]
        matrix = (problem.y[:, None] == commonest).astype(float)
    else:
        matrix = problem.y[:, None].astype(float)
    spread = matrix.std(axis=0)
    return (matrix - matrix.mean(axis=0)) / np.where(spread > 0, spread, 1)


def cross_fitted(
    targets: Floats, seed: int, fit_and_apply: Callable[[Ints, Ints], Floats]
) -> Floats:
    """Each row's value from a fit on other rows, so that a model cannot read the target in it."""
    part = np.random.default_rng(seed).permutation(len(targets)) % _FOLDS
    values = np.zeros_like(targets)
    for number in range(_FOLDS if len(targets) >= _FOLDS else 0):
        applied = np.flatnonzero(part == number)
        values[applied] = fit_and_apply(np.flatnonzero(part != number), applied)
    return values
