"""A test for a density dip between two clusters, along their linear discriminant.

Any method will cut one unimodal cloud into stable pieces, but its density has no dip between
them. The null hypothesis is the limiting unimodal case, a uniform density.
"""

from itertools import combinations, pairwise

import numpy as np
from scipy.special import betainc

from outfold.analysis.mining.clustering.mixture import shrunk
from outfold.analysis.mining.clustering.space import EncodedRows
from outfold.core.arrays import Floats, Ints

# Windows in which rows are counted, as shares of the way from one cluster's median to the other's.
_WINDOWS, _HALF_WIDTH = np.array([0, 1 / 3, 1 / 2, 2 / 3, 1]), 1 / 6


def window_counts(
    points: EncodedRows, clusters: Ints, learning: Ints, k: int, random: np.random.Generator
) -> Floats:
    """For each pair of clusters, the held-out rows counted in each window on the line between them.

    Only the `learning` rows set that line, since among many columns some direction always shows
    a gap in the rows that chose it.
    """
    counts = np.zeros((k * (k - 1) // 2, len(_WINDOWS)))
    for pair, (first, second) in enumerate(combinations(range(k), 2)):
        rows = np.flatnonzero((clusters == first) | (clusters == second))
        far, learns = clusters[rows] == second, learning[rows]
        if np.bincount(2 * far + learns, minlength=4).min() == 0:
            continue
        x = _continuous(points.take(rows), far, learns, random)
        near_mean, far_mean = x[learns & ~far].mean(axis=0), x[learns & far].mean(axis=0)
        within = x[learns] - np.where(far[learns, None], far_mean, near_mean)
        covariance = shrunk(within.T @ within / len(within), len(within))
        along, far = x[~learns] @ np.linalg.solve(covariance, far_mean - near_mean), far[~learns]
        start, end = np.median(along[~far]), np.median(along[far])
        if end > start:
            share = (along - start) / (end - start)
            counts[pair] = (np.abs(share[:, None] - _WINDOWS) < _HALF_WIDTH).sum(axis=0)
    return counts


def density_ratios(counts: Floats, null_ratio: float = 1) -> tuple[Floats, Floats]:
    """For each pair: the lowest inner count over the lower end's, and its binomial p-value."""
    peak, dip = counts[:, [0, -1]].min(axis=1), counts[:, 1:-1].min(axis=1)
    # The binomial tail, for counts that need not be whole.
    tail = betainc(np.maximum(peak, 1e-9), dip + 1, 1 / (1 + null_ratio))
    return (dip + 0.5) / (peak + 0.5), np.where(peak > 0, tail, 1)


def _continuous(
    points: EncodedRows, far: Ints, learns: Ints, random: np.random.Generator
) -> Floats:
    """The numbers, and each category as ranks with its ties broken at random.

    Levels are apart by definition. As ranks they are uniform, so a category makes a dip only
    where other columns agree with it.
    """
    columns = [points.numbers]
    for start, stop in pairwise(points.edges):
        levels = points.values[:, start:stop]
        here, there = levels[learns & ~far].mean(axis=0), levels[learns & far].mean(axis=0)
        leaning = levels @ ((there - here) / (there + here + 0.02))
        ranks = np.lexsort((random.random(len(far)), leaning)).argsort()
        columns.append(ranks[:, None] * 12**0.5 / len(far))
    return np.hstack(columns)
