"""Of columns that say nearly the same, keep the one that says most about the target."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import strongest
from outfold.learn.selection.stepwise import MAX_COLUMNS

HIGHEST_CORRELATION = 0.9


def by_redundancy(columns: Floats, basis: Floats, seed: int) -> Ints:
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    close = np.abs(kept.T @ kept) > HIGHEST_CORRELATION
    # A constant is not even correlated with itself.
    keep = close.diagonal().copy()
    for column in range(len(keep)):
        if keep[column]:
            keep[column + 1 :] &= ~close[column, column + 1 :]
    return screened[keep]
