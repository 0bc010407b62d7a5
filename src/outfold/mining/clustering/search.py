"""Try methods and numbers of clusters, and keep the finest division that is stable and real."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold.arrays import Ints
from outfold.mining.clustering.mixture import Mixture, fit_mixture
from outfold.mining.clustering.prototypes import Prototypes, fit_kmeans, fit_kmedians
from outfold.mining.clustering.separation import profiles, valleys, weakest_first
from outfold.mining.clustering.som import fit_som
from outfold.mining.clustering.space import Points
from outfold.settings.mining import DEFAULT_MAX_K, ClusterSearchSettings

METHODS: dict[str, Callable[[Points, int, int], Mixture | Prototypes]] = {
    "kmeans": fit_kmeans,
    "mixture": fit_mixture,
    "kmedians": fit_kmedians,
    "som": fit_som,
}
# These look for the number of clusters. The others then compete at that number.
_SCOUTS = ("kmeans", "mixture")

LEAST_STABILITY = 0.7
MOST_VALLEY = 0.8
SIGNIFICANCE = 0.02
# With fewer rows than this in a cluster, even an empty valley could be chance.
LEAST_ROWS = 6
_HALVINGS = 3


@dataclass(frozen=True)
class Trial:
    method: str
    k: int
    model: Mixture | Prototypes
    # How well models fitted on two disjoint halves agree: the adjusted Rand index.
    stability: float
    # The density between two clusters over that of the thinner one: at worst, and on average.
    valley: float
    mean_valley: float
    # Of the least clear pair, against uniform noise.
    p_value: float

    @property
    def stable(self) -> bool:
        return self.stability >= LEAST_STABILITY

    @property
    def separated(self) -> bool:
        return self.p_value <= SIGNIFICANCE and self.valley <= MOST_VALLEY

    @property
    def holds(self) -> bool:
        return self.stable and self.separated


def search(points: Points, settings: ClusterSearchSettings) -> tuple[Trial | None, list[Trial]]:
    """The chosen division, or None if there are no clusters, and everything that was tried."""
    scouts = [settings.method] if settings.method else _SCOUTS
    most = min(settings.max_k or DEFAULT_MAX_K, len(points) // LEAST_ROWS)
    counts = [settings.k] if settings.k else range(2, most + 1)
    trials = [attempt(points, name, k, settings.seed) for k in counts for name in scouts]
    k = settings.k or max((trial.k for trial in trials if trial.holds), default=None)
    if k is None:
        return None, trials
    if not settings.method:
        trials += [
            attempt(points, name, k, settings.seed) for name in METHODS if name not in scouts
        ]
    return max((trial for trial in trials if trial.k == k), key=_merit), trials


def _merit(trial: Trial) -> tuple[bool, bool, float]:
    # Of two divisions that hold, the better draws its borders through emptier ground.
    return trial.holds, trial.stable, trial.stability - trial.mean_valley


def attempt(points: Points, method: str, k: int, seed: int) -> Trial:
    fit, random = METHODS[method], np.random.default_rng(seed)
    model = fit(points, k, seed)
    if len(points) < 2 * k + 2:
        return Trial(method, k, model, 0.0, 1.0, 1.0, 1.0)
    results = []
    for turn in range(_HALVINGS):
        half = random.permutation(len(points)) % 2 == 0
        first, second = (
            fit(points.take(learning), k, seed + turn + 1).assign(points)
            for learning in (half, ~half)
        )
        # The halves may cut in different places, so their pairs are matched by rank, not by name.
        counts = weakest_first(profiles(points, first, half, k, random))
        counts += weakest_first(profiles(points, second, ~half, k, random))
        depths, chances = valleys(counts)
        agreement = adjusted_rand(np.bincount(first * k + second, minlength=k * k).reshape(k, k))
        results.append((agreement, depths.max(), depths.mean(), chances.max()))
        # Most trials are hopeless, and show it at once.
        if all(chance > 0.25 for *_, chance in results) and (turn or agreement < 0.6):
            break
    # The median, so that one unlucky start does not decide.
    return Trial(method, k, model, *np.median(results, axis=0).tolist())


def adjusted_rand(table: Ints) -> float:
    together, first, second, every = (
        np.sum(counts * (counts - 1.0))
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = first * second / every
    return (together - chance) / max((first + second) / 2 - chance, 1e-9)
