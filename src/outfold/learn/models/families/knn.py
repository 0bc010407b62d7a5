"""k nearest neighbours, weighted by distance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData


@storable("nearest_neighbours")
@dataclass(frozen=True)
class NearestNeighbours:
    points: Floats
    targets: Floats
    weights: Floats
    mean: Floats
    count: int

    def predict(self, x: Floats) -> Floats:
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(n_neighbors=self.count, algorithm="brute").fit(self.points)
        distances, nearest = index.kneighbors(x)
        votes = self.weights[nearest] / (0.5 + distances / (distances[:, -1:] + 1e-6))
        # A little of the overall mean keeps every probability above zero.
        total = np.einsum("rn,rno->ro", votes, self.targets[nearest]) + 0.2 * self.mean
        return total / (votes.sum(axis=1, keepdims=True) + 0.2)


def fit_knn(rows: TrainingData) -> Iterator[NearestNeighbours]:
    # A whisker of noise settles ties between equal rows, the same way in any batch.
    points = rows.x + np.random.default_rng(rows.seed).normal(0, 1e-5, rows.x.shape)
    targets = rows.y_matrix
    for count in (120, 50, 20, 10, 5, 2):
        yield NearestNeighbours(points, targets, rows.weights, rows.mean, min(count, len(points)))


KNN = ModelFamily("knn", "unskewed", fit_knn, cost=3.0, max_rows=30_000, holds_rows=True)
