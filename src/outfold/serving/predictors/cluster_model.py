"""A clustering as a predictor: it has no target, and gives each row the number of its cluster."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import pandas as pd

from outfold.analysis.mining.clustering.assigner import ClusterAssigner
from outfold.analysis.predictor import Part
from outfold.core.arrays import Ints
from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.settings.serving import OutputSettings
from outfold.core.storage import storable
from outfold.serving.ranges import TrainingRange, limited


@storable("cluster_model")
@dataclass(frozen=True)
class ClusterModel:
    assigner: ClusterAssigner
    ranges: dict[str, TrainingRange] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.assigner.columns

    @property
    def parts(self) -> dict[str, Part]:
        return {}

    def route(self, features: pd.DataFrame) -> dict[str, Ints]:
        return {}

    def predict(self, features: pd.DataFrame) -> Ints:
        return self.assigner.assign(limited(self.ranges, features[list(self.columns)]))[:, None]

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        if settings.interval or settings.reasons:
            raise InputError("A cluster model has no intervals or reasons. Leave those out.")
        return {"cluster": self.predict(features)[:, 0]}

    def update(self, batch: Problem, seed: int) -> NoReturn:
        raise InputError("A cluster model cannot be updated. Fit it again on all rows.")
