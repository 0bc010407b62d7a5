"""Nearest-neighbour imputation, with the means of small pools of rows as donors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_ROWS, similar_pools
from outfold.core.storage import storable
from outfold.learn.imputation.chained import fit_chained
from outfold.learn.imputation.simple import MedianImputer, fit_simple, sample_rows

_NEIGHBOURS = 6  # pools, so about 30 rows
_MAX_DONORS, _BLOCK = 1_500, 1_000  # they bound the matrix of distances


@storable("neighbour_imputer")
@dataclass(frozen=True)
class NeighbourImputer:
    # The mean of each pool of similar rows.
    donors: Floats
    fallback: MedianImputer
    # The default is for stored models whose donors are single rows.
    neighbours: int = 20

    def fill(self, X: Floats) -> Floats:
        filled = X.copy()
        incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
        known = (~np.isnan(self.donors)).astype(float)
        donors = np.nan_to_num(self.donors)
        # A donor's missing value counts as a draw with mean 0 and variance 1, not as a match.
        squares = donors**2 + 1 - known
        for start in range(0, len(incomplete), _BLOCK):
            rows = incomplete[start : start + _BLOCK]
            missing = np.isnan(X[rows])
            distances = ~missing @ squares.T - 2 * np.nan_to_num(X[rows]) @ donors.T
            weights = _kernel(distances, self.neighbours)
            # The median has a small vote, which decides when no neighbour has the column.
            means = (weights @ donors + 0.01 * self.fallback.medians) / (weights @ known + 0.01)
            filled[rows] = np.where(missing, means, X[rows])
        return filled


def _kernel(distances: Floats, neighbours: int) -> Floats:
    """Weights that fade to nothing at the last neighbour, so ties and rounding decide nothing."""
    last = min(neighbours, distances.shape[1] - 1)
    edge = np.partition(distances, last, axis=1)[:, [last]]
    weights = np.maximum(edge + 1e-3 + 1e-9 * np.abs(edge) - distances, 0)
    return weights / weights.sum(axis=1, keepdims=True)


def fit_neighbours(X: Floats, seed: int = 0) -> NeighbourImputer:
    rows = sample_rows(X, MIN_ROWS * _MAX_DONORS, seed)
    # Rows are pooled after imputation, or those that lack the same column would meet.
    filled = fit_chained(rows, seed).fill(rows) if np.isnan(rows).any() else rows
    pools = similar_pools(filled, MIN_ROWS, np.random.default_rng(seed))
    cells = pd.DataFrame(rows).groupby(pools)
    means = cells.mean().where(cells.count() > MIN_ROWS // 2).to_numpy()
    return NeighbourImputer(means, fit_simple(X, seed), _NEIGHBOURS)
