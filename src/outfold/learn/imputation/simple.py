"""Median imputation."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.stats import sample_positions
from outfold.core.storage import storable

_MAX_ROWS = 20_000  # enough to place a median within about 1% of a standard deviation


@storable("median_imputer")
@dataclass(frozen=True)
class MedianImputer:
    medians: Floats

    def fill(self, X: Floats) -> Floats:
        return np.where(np.isnan(X), self.medians, X)


def fit_simple(X: Floats, seed: int = 0) -> MedianImputer:
    # NaN sorts last. np.nanmedian would go through a wide table one column at a time.
    rows = np.sort(sample_rows(X, _MAX_ROWS, seed), axis=0)
    seen, columns = (~np.isnan(rows)).sum(axis=0), np.arange(X.shape[1])
    medians = (rows[(seen - 1) // 2, columns] + rows[seen // 2, columns]) / 2
    # An empty column takes 0, which is the mean of a standardised one.
    return MedianImputer(np.where(seen > 0, medians, 0.0))


def sample_rows(X: Floats, most: int, seed: int) -> Floats:
    """All of the rows, or `most` of them at random in their given order."""
    return X if len(X) <= most else X[sample_positions(len(X), most, seed)]
