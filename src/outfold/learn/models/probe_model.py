"""The probe model: a small booster for checks that fit a model many times over."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.storage import storable
from outfold.learn.features.encoder import TableEncoder, fit_encoder
from outfold.learn.models.families.boosting import fit_boosting
from outfold.learn.models.family import FittedModel, TrainingData
from outfold.learn.models.linear_model import ConstantModel
from outfold.learn.models.target_transform import Coding, coded_rows


@storable("probe_model")
@dataclass(frozen=True)
class ProbeModel:
    encoder: TableEncoder
    coding: Coding
    fitted: FittedModel

    def predict(self, features: pd.DataFrame) -> Floats:
        return self.coding.decode(self.fitted.predict(self.encoder.encode(features).values))


def fit_probe_model(problem: Problem, seed: int = 0) -> ProbeModel:
    encoder, encoded = fit_encoder(problem.features, seed, problem)
    coding, rows = coded_rows(encoded.values, problem.y, problem.weights, problem.target)
    rows = replace(rows, seed=seed, categorical=encoded.categorical)
    return ProbeModel(encoder, coding, fit_probe_booster(rows))


def fit_probe_booster(rows: TrainingData) -> FittedModel:
    if rows.classes == 1 or not rows.x.shape[1]:
        return ConstantModel(rows.constant)
    leaves = int(np.clip(len(rows.y) // 50, 4, 16))
    return next(fit_boosting(rows, rounds=(40,), learning_rate=0.15, num_leaves=leaves, max_bin=63))


def probe_predictions(
    problem: Problem, splits: Iterable[tuple[Ints, Ints]], seed: int = 0
) -> tuple[Ints, Floats]:
    """The held-out positions, ascending, and their out-of-fold predictions."""
    tested, predictions = [], []
    for train, test in splits:
        tested.append(test)
        predictions.append(
            fit_probe_model(problem.take(train), seed).predict(problem.features.take(test))
        )
    positions = np.concatenate(tested)
    order = np.argsort(positions, kind="stable")
    return positions[order], np.concatenate(predictions)[order]
