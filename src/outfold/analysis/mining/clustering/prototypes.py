"""Centroid clustering: k-means and k-medians."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from outfold.analysis.mining.clustering.space import EncodedRows
from outfold.core.arrays import Floats, Ints
from outfold.core.process import quiet
from outfold.core.storage import storable


@storable("cluster_prototypes")
@dataclass(frozen=True)
class Prototypes:
    centres: Floats
    # The cluster of each centre. A map has many centres to a cluster.
    clusters: Ints
    distance: str = "sqeuclidean"

    def nearest(self, values: Floats) -> Ints:
        return cdist(values, self.centres, self.distance).argmin(axis=1)

    def assign(self, points: EncodedRows) -> Ints:
        return self.clusters[self.nearest(points.values)]


def kmeans(
    values: Floats, k: int, seed: int, starts: int, weights: Floats | None = None
) -> Prototypes:
    from sklearn.cluster import KMeans

    search = KMeans(k, n_init=starts, max_iter=50, tol=1e-3, random_state=seed)
    # It warns when there are fewer distinct rows than clusters, which the caller sees anyway.
    with quiet():
        return Prototypes(search.fit(values, sample_weight=weights).cluster_centers_, np.arange(k))


def fit_kmeans(points: EncodedRows, k: int, seed: int) -> Prototypes:
    return kmeans(points.values, k, seed, starts=4)


def fit_kmedians(points: EncodedRows, k: int, seed: int) -> Prototypes:
    """The least sum of city-block distances, which outliers hardly move."""
    starts = (kmeans(points.values, k, seed + turn, starts=1).centres for turn in range(3))
    _, centres = min((_settle(points.values, start) for start in starts), key=lambda fit: fit[0])
    return Prototypes(centres, np.arange(k), "cityblock")


def _settle(values: Floats, centres: Floats) -> tuple[float, Floats]:
    cost = np.inf
    for _ in range(50):
        distances = cdist(values, centres, "cityblock")
        nearest, before, cost = distances.argmin(axis=1), cost, distances.min(axis=1).sum()
        if cost >= before * (1 - 1e-4):
            break
        for cluster in np.unique(nearest):
            centres[cluster] = np.median(values[nearest == cluster], axis=0)
    return cost, centres
