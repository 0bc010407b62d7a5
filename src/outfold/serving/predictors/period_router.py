"""Two models of one target: one for later rows, and one for rows within the training period."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from outfold.analysis.predictor import MAIN, SAME_PERIOD
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.settings.serving import OutputSettings
from outfold.core.storage import storable
from outfold.learn.incremental import Update, can_update, score_batch
from outfold.learn.resampling.period import Period
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import TrainingRange


@storable("period_router")
@dataclass(frozen=True)
class PeriodRouter:
    later: TargetModel
    period: Period
    within: TargetModel

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.later.columns + self.period.columns + self.within.columns))

    @property
    def ranges(self) -> dict[str, TrainingRange]:
        return self.within.ranges | self.later.ranges

    @property
    def parts(self) -> dict[str, TargetModel]:
        return {MAIN: self.later, SAME_PERIOD: self.within}

    def route(self, features: pd.DataFrame) -> dict[str, Ints]:
        inside = self.period.holds(features)
        routes = {MAIN: np.flatnonzero(~inside), SAME_PERIOD: np.flatnonzero(inside)}
        used = {name: rows for name, rows in routes.items() if len(rows)}
        return used or self.later.route(features)

    def predict(self, features: pd.DataFrame) -> Floats:
        predictions = np.empty((len(features), self.later.target.outputs))
        for name, rows in self.route(features).items():
            predictions[rows] = self.parts[name].predict(features.take(rows))
        return predictions

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        joined = pd.concat(
            pd.DataFrame(self.parts[name].output_columns(features.take(rows), settings), rows)
            for name, rows in self.route(features).items()
        )
        return {name: column.array for name, column in joined.sort_index().items()}

    def update(self, batch: Problem, seed: int) -> tuple[Self, Update]:
        """The model for later rows learns every row, and that for the training period its own."""
        later, learnt = self.later.update(batch, seed)
        within = self.within
        if (inside := self.route(batch.features).get(SAME_PERIOD)) is not None:
            score = score_batch(self.later.recipe, batch, self.predict(batch.features))
            learnt = replace(learnt, score=score)
            if can_update(within.recipe):
                within = within.update(batch.take(inside), seed)[0]
        return replace(self, later=later, within=within), learnt
