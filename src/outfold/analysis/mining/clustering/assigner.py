"""The stored part of a clustering: what it takes to place a new row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.mining.clustering.mixture import Mixture
from outfold.analysis.mining.clustering.prototypes import Prototypes
from outfold.analysis.mining.clustering.space import FeatureSpace
from outfold.core.arrays import Ints
from outfold.core.storage import storable


@storable("cluster_assigner")
@dataclass(frozen=True)
class ClusterAssigner:
    space: FeatureSpace
    # None when no clusters were found: every row is then in cluster 1.
    model: Mixture | Prototypes | None
    # The number that users see for each of the model's clusters: from 1, the largest first.
    numbers: Ints

    @property
    def columns(self) -> tuple[str, ...]:
        return self.space.columns

    def assign(self, features: pd.DataFrame) -> Ints:
        found = np.zeros(len(features), np.intp)
        if self.model is not None:
            block = max(1000, 200_000 // len(self.columns))
            for start in range(0, len(features), block):
                points = self.space.place(features.iloc[start : start + block])
                found[start : start + block] = self.model.assign(points)
        return self.numbers[found]
