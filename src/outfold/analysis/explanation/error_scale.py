"""The expected size of a row's error, which sets the width of its conformal interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.features.encoder import TableEncoder, fit_encoder
from outfold.learn.models.families.boosting import BoostedTrees, fit_boosting
from outfold.learn.models.family import TrainingData

_ROUNDS = (6, 15, 40)  # the boosting rounds that cross-validation chooses among
_ROWS_A_KNOT, _MAX_KNOTS = 120, 12  # each knot of the trend averages many errors
_MIN_ROWS = 100  # with fewer, a width that varies is mostly noise


@storable("interval_widths")
@dataclass(frozen=True)
class ScaleCurve:
    """Typical errors at some predictions, joined by lines, and trees for the log of a factor."""

    knots: Floats
    errors: Floats
    trees: BoostedTrees | None = None

    def at(self, x: Floats) -> Floats:
        """The first column of `x` is the prediction."""
        trend = np.interp(x[:, 0], self.knots, self.errors)
        return trend * np.exp(self.trees.predict(x)[:, 0]) if self.trees else trend


@storable("error_scale")
@dataclass(frozen=True)
class ErrorScale:
    encoder: TableEncoder
    widths: ScaleCurve

    def at(self, features: pd.DataFrame, predictions: Floats) -> Floats:
        return self.widths.at(np.column_stack([predictions, self.encoder.encode(features).values]))


def fit_error_scale(
    features: pd.DataFrame, predictions: Floats, errors: Floats, blocks: Ints, seed: int
) -> tuple[ErrorScale, Floats]:
    """The scale learnt from all rows, and each row's scale as learnt without its block."""
    encoder, encoded = fit_encoder(features, seed)
    x = np.column_stack([predictions, encoded.values])
    constant = ScaleCurve(np.zeros(1), np.ones(1))
    if len(x) < _MIN_ROWS or not errors.any() or blocks.min() == blocks.max():
        return ErrorScale(encoder, constant), np.ones(len(x))
    categorical = tuple(column + 1 for column in encoded.categorical)
    unseen = np.ones((2 + len(_ROUNDS), len(x)))
    for block in np.unique(blocks):
        held = blocks == block
        path = _path(x[~held], errors[~held], categorical, _ROUNDS, seed)
        unseen[1:, held] = [widths.at(x[held]) for widths in path]
    best = int(np.argmin([_interval_loss(errors, scales) for scales in unseen]))
    widths = _path(x, errors, categorical, _ROUNDS[: best - 1], seed)[-1] if best else constant
    return ErrorScale(encoder, widths), unseen[best]


def _path(
    x: Floats, errors: Floats, categorical: tuple[int, ...], rounds: tuple[int, ...], seed: int
) -> list[ScaleCurve]:
    """The trend alone, and then with more and more trees."""
    count = int(np.clip(len(x) // _ROWS_A_KNOT, 2, _MAX_KNOTS))
    bins = np.array_split(np.argsort(x[:, 0], kind="stable"), min(count, len(x)))
    knots = np.array([np.median(x[rows, 0]) for rows in bins])
    # Capped, so that one wild error does not widen its neighbours' intervals.
    typical = np.array([np.minimum(errors[r], np.quantile(errors[r], 0.97)).mean() for r in bins])
    trend = ScaleCurve(knots, np.maximum(typical, 0.01 * errors.mean() or 1.0))
    if not rounds:
        return [trend]
    ratios = np.clip(errors / trend.at(x), 0.05, 6)
    stages = fit_boosting(
        TrainingData(x, ratios, 0, np.ones(len(x)), seed, categorical),
        rounds=rounds,
        objective="gamma",
        learning_rate=0.12 if len(x) < 5000 else 0.2,
        num_leaves=6 if len(x) < 5000 else 12,
        min_data_in_leaf=30,
        min_data_per_group=30,
        max_bin=31,
    )
    return [trend, *(ScaleCurve(trend.knots, trend.errors, trees) for trees in stages)]


def _interval_loss(errors: Floats, scales: Floats) -> float:
    """Winkler's score of 90% intervals: their width, plus ten times the distance of each miss."""
    reach = np.quantile(errors / scales, 0.9) * scales
    return float(np.mean(reach + 10 * np.maximum(errors - reach, 0)))
