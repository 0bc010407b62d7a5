"""Of columns that say nearly the same, keep the one that says most about the target."""

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.selection.screening import strongest
from outfold.selection.stepwise import MOST_COLUMNS

HIGHEST_CORRELATION = 0.9


def by_redundancy(columns: Floats, basis: Floats, seed: int) -> Ints:
    screened = strongest(columns, basis, MOST_COLUMNS)
    kept = columns[:, screened]
    close = np.abs(kept.T @ kept) > HIGHEST_CORRELATION
    # A constant is not even correlated with itself.
    keep = close.diagonal().copy()
    for column in range(len(keep)):
        if keep[column]:
            keep[column + 1 :] &= ~close[column, column + 1 :]
    return screened[keep]
