"""A small booster for checks that need a decent model many times over."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.features.encoder import Encoder, fit_encoder
from outfold.models.affine import Constant
from outfold.models.families.boosting import fit_boosting
from outfold.models.family import Fitted
from outfold.models.transform import ClassCoding, NumberCoding, coded_rows
from outfold.problem import Problem
from outfold.storage import storable


@storable
@dataclass(frozen=True)
class Quick:
    encoder: Encoder
    coding: ClassCoding | NumberCoding
    fitted: Fitted

    def predict(self, features: pd.DataFrame) -> Floats:
        return self.coding.decode(self.fitted.predict(self.encoder.encode(features).values))


def fit_quick(problem: Problem, seed: int = 0) -> Quick:
    encoder, encoded = fit_encoder(problem.features, seed, problem)
    coding, rows = coded_rows(encoded.values, problem.y, problem.weights, problem.target)
    if rows.classes == 1 or not rows.x.shape[1]:
        return Quick(encoder, coding, Constant(rows.mean))
    path = fit_boosting(
        replace(rows, seed=seed, categorical=encoded.categorical),
        rounds=(40,),
        learning_rate=0.15,
        num_leaves=int(np.clip(len(problem) // 50, 4, 16)),
        max_bin=63,
    )
    return Quick(encoder, coding, next(path))


def quick_predictions(
    problem: Problem, splits: Iterable[tuple[Ints, Ints]], seed: int = 0
) -> tuple[Ints, Floats]:
    """The held-out positions, ascending, and their out-of-fold predictions."""
    tested, predictions = [], []
    for train, test in splits:
        tested.append(test)
        predictions.append(
            fit_quick(problem.take(train), seed).predict(problem.features.take(test))
        )
    positions = np.concatenate(tested)
    order = np.argsort(positions, kind="stable")
    return positions[order], np.concatenate(predictions)[order]
