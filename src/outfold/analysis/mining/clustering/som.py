"""Kohonen's self-organising map, trained in batches, with its cells then grouped into clusters."""

import numpy as np
from scipy.spatial.distance import cdist

from outfold.analysis.mining.clustering.prototypes import Prototypes, kmeans
from outfold.analysis.mining.clustering.space import EncodedRows
from outfold.core.disclosure import MIN_ROWS

_PASSES = 15  # over which the neighbourhood shrinks


def fit_som(points: EncodedRows, k: int, seed: int) -> Prototypes:
    """The centres are the cells of a square grid, row by row."""
    values = points.values
    side = int(max(np.clip((5 * len(values) ** 0.5) ** 0.5, 3, 12), 2 * k**0.5 + 1))
    grid = np.indices((side, side)).reshape(2, -1).T
    apart = cdist(grid, grid, "sqeuclidean")

    # Starting flat on the two principal axes, the map unfolds without twists.
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values.T)))
    plane = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, :2].T
    cells = values.mean(axis=0) + (4 * grid / (side - 1) - 2)[:, : len(plane)] @ plane

    for reach in np.geomspace(side / 3, 0.5, _PASSES):
        winners = ((cells**2).sum(axis=1) - 2 * values @ cells.T).argmin(axis=1)
        pull = (np.exp(-apart / (2 * reach**2)) + 1e-12)[winners]
        pull /= pull.sum(axis=0)
        # A cell stops narrowing before it comes to rest on a row or two.
        shared = (pull**2).sum(axis=0) <= 1 / MIN_ROWS
        cells[shared] = (pull.T @ values)[shared]

    hits = np.bincount(winners, minlength=len(cells))
    groups = kmeans(cells, k, seed, starts=4, weights=hits + 1e-6)
    return Prototypes(cells, groups.nearest(cells))
