"""Which of a model's parts predicts each row. Everything that predicts goes through here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.serving.ranges import limited

if TYPE_CHECKING:
    from outfold.serving.model import Model


def in_period(model: "Model", frame: pd.DataFrame) -> Ints:
    """The positions of the rows that the model for the training period takes, if there is one."""
    return np.flatnonzero(model.same_period[0].holds(frame) if model.same_period else [])


def routes(model: "Model", frame: pd.DataFrame) -> list[tuple["Model", pd.DataFrame]]:
    """Each part that has rows to predict, and those rows, indexed by their positions."""
    frame, inside = frame.reset_index(drop=True), in_period(model, frame)
    if model.same_period is None or not len(inside):
        return [(model, frame)]
    parts = (model, frame.drop(inside)), (model.same_period[1], frame.take(inside))
    return [(part, rows) for part, rows in parts if len(rows)]


@dataclass(frozen=True)
class Routed:
    """A model as a `Predictor`: typed rows to the numbers behind what `predict` writes."""

    model: "Model"

    def predict(self, features: pd.DataFrame) -> Floats:
        assert self.model.target
        predictions = np.empty((len(features), self.model.target.outputs))
        for part, rows in routes(self.model, features):
            predictions[rows.index] = part.predictor.predict(limited(part.ranges, rows))
        return predictions
