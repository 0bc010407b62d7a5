"""Selection by the impurity importance of extra trees, against shuffled shadow columns."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import strongest

MAX_ROWS, MAX_COLUMNS = 5_000, 300  # bound the time
MIN_SHADOWS = 20  # so that a useless column beats them all about one time in twenty


def by_impurity(columns: Floats, basis: Floats, seed: int) -> Ints:
    """Unlike the linear methods, this sees curves and interactions."""
    from sklearn.ensemble import ExtraTreesRegressor

    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(columns))[:MAX_ROWS]
    columns, basis = columns[rows], basis[rows]
    # The shadows pass the same screen as the columns, or the screen's luck would count as merit.
    sources = np.resize(np.arange(columns.shape[1]), max(columns.shape[1], MIN_SHADOWS))
    shadows = rng.permuted(columns[:, sources], axis=0)
    real = strongest(columns, basis, MAX_COLUMNS)
    both = np.hstack([columns[:, real], shadows[:, strongest(shadows, basis, MAX_COLUMNS)]])

    # Squared error on class indicators is Gini impurity, here with the classes weighted equally.
    forest = ExtraTreesRegressor(60, max_features=0.3, min_samples_leaf=5, random_state=seed)
    gains = forest.fit(both, basis[:, 0] if basis.shape[1] == 1 else basis).feature_importances_
    gains, by_luck = gains[: len(real)], gains[len(real) :].max()
    return real[np.argsort(-gains, kind="stable")[: (gains > by_luck).sum()]]
