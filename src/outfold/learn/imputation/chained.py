"""Imputation by chained equations: each column in turn is regressed on those most like it."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.imputation.simple import sample_rows

# These bound the time: of fitting, then of the passes over the columns to fit and to fill.
_PREDICTORS, _MAX_CELLS, _MAX_ROWS = 20, 2_000_000, 10_000
_ROUNDS, _SWEEPS = 4, 6
# Shrinks each regression as much as this many rows with no relation would.
_RIDGE = 5.0


@storable("chained_imputer")
@dataclass(frozen=True)
class ChainedImputer:
    means: Floats
    # A row for each column: the columns that predict it, and their slopes.
    predictors: Ints
    slopes: Floats

    def fill(self, X: Floats) -> Floats:
        filled = X.copy()
        incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
        missing = np.isnan(X[incomplete])
        centred = np.nan_to_num(X[incomplete] - self.means)
        holes = {
            column: np.flatnonzero(missing[:, column]) for column in np.flatnonzero(missing.any(0))
        }
        for _ in range(_SWEEPS):
            for column, rows in holes.items():
                others = centred[np.ix_(rows, self.predictors[column])]
                centred[rows, column] = others @ self.slopes[column]
        filled[incomplete] = np.where(missing, centred + self.means, X[incomplete])
        return filled


def fit_chained(X: Floats, seed: int = 0) -> ChainedImputer:
    X = sample_rows(X, min(_MAX_ROWS, _MAX_CELLS // max(X.shape[1], 1)), seed)
    random = np.random.default_rng(seed)
    missing = np.isnan(X)
    means = np.nansum(X, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    centred = np.nan_to_num(X - means)
    predictors = _most_correlated(centred)
    slopes = np.zeros(predictors.shape)
    ridge = _RIDGE * np.eye(predictors.shape[1])
    has_missing = missing.any(axis=0)
    # Complete columns get an equation too, in the last round: a later batch may lack them.
    for column in [*np.tile(np.flatnonzero(has_missing), _ROUNDS), *np.flatnonzero(~has_missing)]:
        holes = missing[:, column]
        if holes.all():
            continue
        others = centred[:, predictors[column]]
        known, values = others[~holes], centred[~holes, column]
        slopes[column] = np.linalg.solve(known.T @ known + ridge, known.T @ values)
        # Filling with noise keeps the columns from seeming more alike each round.
        noise = random.normal(0, np.std(values - known @ slopes[column]), holes.sum())
        centred[holes, column] = others[holes] @ slopes[column] + noise
    return ChainedImputer(means + centred.mean(axis=0), predictors, slopes)


def _most_correlated(centred: Floats) -> Ints:
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    likeness = np.abs(unit.T @ unit)
    np.fill_diagonal(likeness, -1)
    count = max(min(_PREDICTORS, centred.shape[1] - 1), 0)
    return np.argsort(-likeness, axis=1, kind="stable")[:, :count].copy()
