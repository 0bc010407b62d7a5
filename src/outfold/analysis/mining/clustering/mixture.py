"""A Gaussian mixture over the numbers with a multinomial for each category, fitted by EM.

scikit-learn's mixture takes no categories, and would collapse onto their indicators.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from outfold.analysis.mining.clustering.prototypes import kmeans
from outfold.analysis.mining.clustering.space import EncodedRows
from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable

# With more numbers than this, the clusters share one covariance.
_MAX_FOR_OWN_SHAPES = 12


@storable("cluster_mixture")
@dataclass(frozen=True)
class Mixture:
    log_shares: Floats
    means: Floats
    # Inverse Cholesky factors of the covariances: one for each cluster, or one for all.
    whiteners: Floats
    log_level_shares: Floats

    def log_densities(self, points: EncodedRows) -> Floats:
        """One row for each cluster, one column for each point."""
        whitened = self.whiteners @ points.numbers.T
        centres = (self.whiteners @ self.means[:, :, None]).swapaxes(1, 2)
        squares = np.einsum("kdn,kdn->kn", whitened, whitened) - 2 * (centres @ whitened)[:, 0]
        volumes = np.log(self.whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        constants = self.log_shares + volumes - (centres**2).sum(axis=(1, 2)) / 2
        return constants[:, None] - squares / 2 + self.log_level_shares @ points.indicators.T

    def assign(self, points: EncodedRows) -> Ints:
        return self.log_densities(points).argmax(axis=0)


def fit_mixture(points: EncodedRows, k: int, seed: int) -> Mixture:
    """A few rounds of EM from several starts, then the most likely one to the end."""
    starts = (np.eye(k)[:, kmeans(view, k, seed, 2).nearest(view)] for view in _views(points))
    tried = (_improve(points, start, rounds=6, own_shapes=False) for start in starts)
    _, _, memberships = max(tried, key=lambda fit: fit[0])
    return _improve(points, memberships, 40, points.edges[0] <= _MAX_FOR_OWN_SHAPES)[1]


def _views(points: EncodedRows) -> Iterator[Floats]:
    """Ways to weigh the columns for a start, since idle or correlated ones mislead k-means."""
    yield points.values
    numbers = points.numbers
    if not numbers.shape[1]:
        return
    centred = numbers - numbers.mean(axis=0)
    normal = ndtri((np.arange(len(numbers)) + 0.5) / len(numbers))[:, None]
    standard = centred / (centred.std(axis=0) + 1e-9)
    yield standard * np.abs(np.sort(standard, axis=0) - normal).mean(axis=0)
    if 1 < numbers.shape[1] <= _MAX_FOR_OWN_SHAPES:
        yield np.linalg.svd(centred, full_matrices=False)[0]


def _improve(
    points: EncodedRows, memberships: Floats, rounds: int, own_shapes: bool
) -> tuple[float, Mixture, Floats]:
    likelihood = -np.inf
    for _ in range(rounds):
        mixture = _estimate(points, memberships, own_shapes)
        logs = mixture.log_densities(points)
        top = logs.max(axis=0)
        memberships = np.exp((logs - top).clip(-50))
        totals = memberships.sum(axis=0)
        memberships /= totals
        before, likelihood = likelihood, np.mean(top + np.log(totals))
        if abs(likelihood - before) < 1e-4:
            break
    return likelihood, mixture, memberships


def _estimate(points: EncodedRows, memberships: Floats, own_shapes: bool) -> Mixture:
    numbers, (count, width) = points.numbers, points.numbers.shape
    sizes = memberships.sum(axis=1)[:, None] + 1e-9
    means = memberships @ numbers / sizes
    pooled = (numbers.T @ numbers - means.T @ (sizes * means)) / count
    covariances = shrunk(pooled, count)[None]
    if own_shapes:
        scatters = (memberships[:, None] * numbers.T) @ numbers
        scatters -= (sizes * means)[:, :, None] * means[:, None]
        # A few rows' worth of the pooled shape keeps a small cluster from collapsing.
        covariances = (scatters + (width + 2) * covariances) / (sizes[:, None] + width + 2)

    levels = memberships @ points.indicators + points.indicators.mean(axis=0) + 1e-3
    for start, stop in pairwise(edge - width for edge in points.edges):
        levels[:, start:stop] /= levels[:, start:stop].sum(axis=1, keepdims=True)
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
    return Mixture(np.log(sizes[:, 0] / count), means, whiteners, np.log(levels))


def shrunk(covariance: Floats, rows: int) -> Floats:
    """Drawn towards its diagonal, the more so the fewer rows there are for each column."""
    share = len(covariance) / (len(covariance) + rows)
    return (1 - share) * covariance + np.diag(share * covariance.diagonal() + 1e-4)
