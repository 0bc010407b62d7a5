"""Lasso selection: the columns with a nonzero coefficient at the best point of the LARS path."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import MAX_COLUMNS, most_kept, strongest
from outfold.learn.selection.stepwise import bic_penalty

MAX_DIRECTIONS = 5  # each costs a path


def by_l1(columns: Floats, basis: Floats, seed: int) -> Ints:
    """The exact lasso path, cut where a least-squares refit has the best extended BIC.

    Several classes have a path for each of their leading discriminant directions.
    """
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    gram, products = kept.T @ kept, kept.T @ basis
    directions = np.linalg.svd(products, full_matrices=False)[2][:MAX_DIRECTIONS]
    penalty = bic_penalty(*columns.shape)
    sizes = sum(_refit(gram, products @ along, len(columns), penalty) ** 2 for along in directions)
    return screened[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def _refit(gram: Floats, products: Floats, rows: int, penalty: float) -> Floats:
    from sklearn.linear_model import lars_path_gram

    # A slight ridge keeps the path defined when columns are collinear, as a category's dummies are.
    gram = gram + 1e-6 * np.eye(len(gram))
    path = lars_path_gram(
        products, gram, n_samples=1, method="lasso", max_iter=most_kept(rows), alpha_min=1e-4
    )[2]
    best, lowest = np.zeros(len(gram)), 0.0
    for step in path.T[1:]:
        active = np.flatnonzero(step)
        slopes = np.linalg.solve(gram[np.ix_(active, active)], products[active])
        left = max(1 - float(slopes @ products[active]), 1e-5)
        if (criterion := rows * np.log(left) + penalty * len(active)) < lowest:
            best, lowest = np.zeros(len(gram)), criterion
            best[active] = slopes
    return best
