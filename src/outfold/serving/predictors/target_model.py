"""Everything fitted for one target: its ensemble, score, intervals, reasons and drift reference."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import Reference
from outfold.analysis.explanation.conformal import ConformalPredictor
from outfold.analysis.explanation.shapley_background import ShapleyBackground
from outfold.analysis.predictor import MAIN
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.metrics import Score
from outfold.core.problem import Problem, Target
from outfold.core.settings.serving import OutputSettings
from outfold.core.storage import storable
from outfold.learn.candidate import Recipe
from outfold.learn.ensemble import Ensemble, only_columns
from outfold.learn.incremental import Update, update
from outfold.serving.ranges import TrainingRange, limited, order_preserving, widened


@storable("target_model")
@dataclass(frozen=True)
class TargetModel:
    ensemble: Ensemble
    score: Score
    # Applied here and not to the whole model, since routing must see a date as it was given.
    ranges: dict[str, TrainingRange] = field(default_factory=dict)
    conformal: ConformalPredictor | None = None
    background: ShapleyBackground | None = None
    reference: Reference | None = None

    @property
    def target(self) -> Target:
        return self.ensemble.target

    @property
    def recipe(self) -> Recipe:
        return self.ensemble.recipe

    @property
    def columns(self) -> tuple[str, ...]:
        exposure = self.target.exposure
        return self.ensemble.columns + (() if exposure is None else (exposure,))

    @property
    def parts(self) -> dict[str, Self]:
        return {MAIN: self}

    def route(self, features: pd.DataFrame) -> dict[str, Ints]:
        return {MAIN: np.arange(len(features))}

    def predict(self, features: pd.DataFrame) -> Floats:
        return self.ensemble.predict(limited(self.ranges, features))

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        target, given = self.target, only_columns(features, self.columns)
        features = limited(self.ranges, given)
        predictions = self.ensemble.predict(features)
        decide = partial(self._decide, settings.threshold)
        columns = target.type.output_columns(predictions, target.classes, decide)
        if target.exposure is not None:
            rate = predictions[:, 0]
            columns |= {"prediction": rate * target.exposure_in(given), "rate": rate}
        if settings.interval:
            if self.conformal is None:
                raise InputError(f"A {target.task} model has no intervals. Leave out interval.")
            # A quantile model's interval lies around its median.
            centre = predictions[:, : self.conformal.target.outputs]
            columns |= self.conformal.columns(given, centre, settings.interval)
        if settings.reasons:
            from outfold.analysis.explanation.shapley_values import reason_columns

            # A reason shows the value that was given, and the effect of the one that was scored.
            assert self.background
            predictor = self.ensemble if features.equals(given) else self
            columns |= reason_columns(predictor, self.background, given, target, settings.reasons)
        return columns

    def update(self, batch: Problem, seed: int) -> tuple[Self, Update]:
        ranges = order_preserving(widened(self.ranges, batch.features), self.target.monotone)
        batch = replace(batch, features=limited(ranges, batch.features))
        learnt = update(self.ensemble, batch, seed)
        return replace(self, ensemble=learnt.ensemble, ranges=ranges), learnt

    def _decide(self, threshold: float | None, predictions: Floats) -> Ints:
        if not threshold or (positive := self.target.positive) is None:
            return self.ensemble.decide(predictions)
        return np.where(predictions[:, positive] > threshold, positive, 1 - positive)
