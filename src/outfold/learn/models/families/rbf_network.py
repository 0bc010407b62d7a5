"""A radial basis function network: Gaussians on k-means centres, beside the columns themselves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.disclosure import synthetic_points
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.kernels import Kernel, squared_distances
from outfold.learn.models.linear_model import LinearModel, ridge_path

# Bumps vary far less than standardised columns do, and share one penalty with them.
_HEIGHT = 4.0


@storable("rbf_network")
@dataclass(frozen=True)
class RadialNetwork:
    bumps: Kernel
    output: LinearModel

    def predict(self, x: Floats) -> Floats:
        return self.output.predict(_hidden(self.bumps, x))


def _hidden(bumps: Kernel, x: Floats) -> Floats:
    return np.hstack([x, _HEIGHT * bumps(x)])


def fit_rbf_network(
    rows: TrainingData, units: int = 150, reach: float = 1.0
) -> Iterator[RadialNetwork]:
    from sklearn.cluster import KMeans

    # k-means on the rows themselves would give a stray row a centre of its own.
    sample = np.unique(synthetic_points(rows.x, 5000, rows.seed), axis=0)
    count = max(1, min(units, len(sample) // 3))
    search = KMeans(count, init="random", n_init=1, max_iter=15, random_state=rows.seed)
    centres = search.fit(sample).cluster_centers_
    # A bump reaches about as far as the next few centres, so that neighbours overlap.
    nearby = np.sort(squared_distances(centres, centres), axis=1)[:, min(4, count - 1)]
    width = reach * (np.sqrt(np.median(nearby)) or 1.0)
    bumps = Kernel(np.full(rows.x.shape[1], 1 / width), centres / width, rough=False)
    for output in ridge_path(_hidden(bumps, rows.x), rows):
        yield RadialNetwork(bumps, output)


RBF_NETWORK = ModelFamily(
    "rbf_network",
    "unskewed",
    fit_rbf_network,
    cost=3.0,
    search_space={"units": (40, 400), "reach": (0.5, 2.0)},
    max_rows=50_000,
)
