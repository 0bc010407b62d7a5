"""Choose the method and number of clusters, by cluster stability (Hennig 2007) and density dips."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from outfold.analysis.mining.clustering.density_dip import density_ratios, window_counts
from outfold.analysis.mining.clustering.mixture import Mixture, fit_mixture
from outfold.analysis.mining.clustering.prototypes import Prototypes, fit_kmeans, fit_kmedians
from outfold.analysis.mining.clustering.som import fit_som
from outfold.analysis.mining.clustering.space import EncodedRows
from outfold.core.arrays import Ints
from outfold.core.settings.analysis import DEFAULT_MAX_K, ClusterSearchSettings

METHODS: dict[str, Callable[[EncodedRows, int, int], Mixture | Prototypes]] = {
    "kmeans": fit_kmeans,
    "mixture": fit_mixture,
    "kmedians": fit_kmedians,
    "som": fit_som,
}
# These look for the number of clusters. The others then compete at that number.
_FIRST_METHODS = ("kmeans", "mixture")

# Jaccard overlaps: of a stable cluster, and of one that a half has found again at all.
MIN_STABILITY, _SAME_CLUSTER = 0.7, 0.55
# The search finds the best dip that noise has, so the median pair must beat this ratio itself.
MAX_DENSITY_RATIO, SIGNIFICANCE = 0.8, 0.05
# The worst need only beat uniform noise: among many pairs, one will look weak by luck alone.
WORST_SIGNIFICANCE = 0.1
MIN_CLUSTER_ROWS = 6  # with fewer, even an empty dip could be chance
_HALVINGS = 3


@dataclass(frozen=True)
class ClusteringResult:
    method: str
    k: int
    model: Mixture | Prototypes
    # How well half of the rows finds the worst cluster again: the median Jaccard overlap.
    stability: float
    # The density between two clusters over that of the sparser one: at worst, and on average.
    # These four are NaN when no half found the same clusters.
    density_ratio: float = np.nan
    mean_ratio: float = np.nan
    # Of the least clear pair, and of the median one.
    worst_p_value: float = np.nan
    p_value: float = np.nan

    @property
    def stable(self) -> bool:
        return self.stability >= MIN_STABILITY

    @property
    def separated(self) -> bool:
        significant = self.p_value <= SIGNIFICANCE and self.worst_p_value <= WORST_SIGNIFICANCE
        return significant and self.density_ratio <= MAX_DENSITY_RATIO

    @property
    def holds(self) -> bool:
        return self.stable and self.separated


def search(
    points: EncodedRows, settings: ClusterSearchSettings
) -> tuple[ClusteringResult | None, list[ClusteringResult]]:
    """The chosen partition, or None if there are no clusters, and everything that was tried."""
    first, seed = [settings.method] if settings.method else _FIRST_METHODS, settings.seed
    most = min(settings.max_k or DEFAULT_MAX_K, len(points) // MIN_CLUSTER_ROWS)
    counts = [settings.k] if settings.k else range(2, most + 1)
    trials = [_evaluate(points, name, k, seed) for k in counts for name in first]
    k = settings.k or max((trial.k for trial in trials if trial.holds), default=None)
    if k is None:
        return None, trials
    if not settings.method:
        trials += [_evaluate(points, name, k, seed) for name in METHODS if name not in first]
    return max((trial for trial in trials if trial.k == k), key=_merit), trials


def _merit(trial: ClusteringResult) -> tuple[bool, bool, float]:
    # Of two partitions that pass, the better has the lower density at its borders.
    return trial.holds, trial.stable, trial.stability - np.fmin(trial.mean_ratio, 2)


def _evaluate(points: EncodedRows, method: str, k: int, seed: int) -> ClusteringResult:
    """Fit all the rows, then see whether halves of them find the same clusters, well apart."""
    fit, random = METHODS[method], np.random.default_rng(seed)
    model = fit(points, k, seed)
    clusters = model.assign(points)
    halves = [random.permutation(len(points)) % 2 == 0 for _ in range(_HALVINGS)]
    halves = [side for half in halves for side in (half, ~half) if side.sum() > k]
    overlaps, counts = [], []
    for turn, learning in enumerate(halves, start=1):
        found = fit(points.take(learning), k, seed + turn).assign(points)
        found, overlap = _matched(found, clusters, k)
        overlaps.append(overlap)
        # A half that cut somewhere else says nothing about the dips between these clusters.
        if overlap >= _SAME_CLUSTER:
            counts.append(window_counts(points, found, learning, k, random))
        # Most trials are hopeless, and show it at once.
        if turn == 3 and not counts:
            break
    if not counts:
        return ClusteringResult(method, k, model, float(np.median(overlaps or 0)))
    # Each count is of half the rows, so twice their mean uses every row once.
    pooled = np.mean(counts, axis=0) * min(len(counts), 2)
    ratios, p_values = density_ratios(pooled)
    typical = np.median(density_ratios(pooled, MAX_DENSITY_RATIO)[1])
    measures = np.median(overlaps), ratios.max(), ratios.mean(), p_values.max(), typical
    return ClusteringResult(method, k, model, *map(float, measures))


def _matched(found: Ints, clusters: Ints, k: int) -> tuple[Ints, float]:
    """`found` under the names of `clusters`, and the Jaccard overlap of the worst match."""
    shared = np.bincount(found * k + clusters, minlength=k * k).reshape(k, k)
    overlaps = shared / np.maximum(shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared, 1)
    own, names = linear_sum_assignment(overlaps, maximize=True)
    return names[found], overlaps[own, names].min()
