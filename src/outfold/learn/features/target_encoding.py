"""Target encoding (Micci-Barreca, 2001): each level's mean target, shrunk toward zero.

Totals have a row for each level: the sum of each centred target, and last the number of rows.
"""

import numpy as np

from outfold.core.arrays import Floats, Ints

# Twice scikit-learn's number, since levels are often small, and a further fold costs nothing here.
FOLDS = 10


def inner_folds(rows: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(rows) % FOLDS


def level_totals(levels: Ints, targets: Floats, count: int = 0) -> Floats:
    return np.column_stack([np.bincount(levels, each, count) for each in (*targets.T, None)])


def out_of_fold_totals(levels: Ints, targets: Floats, folds: Ints) -> Floats:
    """For each row, its level's totals without its own fold, so none depends on its own target."""
    parts, count = levels * FOLDS + folds, levels.max() + 1
    totals = np.empty((len(levels), targets.shape[1] + 1), order="F")
    for column, each in enumerate((*targets.T, None)):
        own = np.bincount(parts, each, count * FOLDS).reshape(count, FOLDS)
        totals[:, column] = (np.bincount(levels, each)[:, None] - own).ravel()[parts]
    return totals


def shrunk_means(totals: Floats, prior_rows: Floats | float) -> Floats:
    """As if each level had `prior_rows` more rows at the overall mean."""
    return totals[:, :-1] / (totals[:, -1:] + prior_rows)


def estimated_prior_rows(totals: Floats, targets: Floats) -> Floats:
    """For each target, the variance within levels over that between them, in a one-way layout."""
    sums, sizes = totals[:, :-1], totals[:, -1:]
    explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
    seen = np.count_nonzero(sizes)
    within = ((targets**2).sum(axis=0) - explained) / max(len(targets) - seen, 1)
    between = np.maximum((explained - seen * within) / len(targets), 1e-3)
    return np.maximum(within / between, 0.5)
