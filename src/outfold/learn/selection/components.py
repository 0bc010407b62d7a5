"""Keep one column for each leading principal component.

The model then still reads the user's own columns. The `pcr` family fits on the components instead.
"""

import numpy as np
from scipy.linalg import qr

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import strongest
from outfold.learn.selection.stepwise import MAX_COLUMNS

VARIANCE_KEPT = 0.95


def by_components(columns: Floats, basis: Floats, seed: int) -> Ints:
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    variances, loadings = np.linalg.eigh(kept.T @ kept)
    count = 1 + int((np.cumsum(variances[::-1]) < VARIANCE_KEPT * variances.sum()).sum())
    # Pivoting picks the columns that best span those components.
    pivots = qr(loadings[:, -count:].T, mode="r", pivoting=True)[1]
    return screened[np.sort(pivots[:count])]
