"""Conformal prediction (Vovk, Gammerman and Shafer 2005): intervals, and sets of classes.

Intervals normalise each error by its expected scale. Sets are class-conditional (Mondrian).
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from outfold.analysis.count_distribution import Distribution, calibrated_bounds
from outfold.analysis.explanation.error_scale import ErrorScale
from outfold.analysis.explanation.trend_error import TrendError
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.core.storage import storable

SET_SEPARATOR = " | "


@storable("conformal_coverage")
@dataclass(frozen=True)
class Coverage:
    """How the 90% intervals or sets did on some of the held-out rows."""

    part: str
    rows: int
    covered: float
    # The mean width of an interval, or the mean number of classes in a set.
    size: float


@storable("conformal_predictor")
@dataclass(frozen=True)
class ConformalPredictor:
    target: Target
    # Ascending. Each held-out row's error over its scale, or 1 - its own class's probability.
    scores: Floats
    spread: ErrorScale | None = None
    # 0 for a target that was never negative.
    floor: float = -math.inf
    # All the held-out rows first, and then parts of them.
    coverage: tuple[Coverage, ...] = ()
    # What 90% intervals of one width for every row would need.
    constant_width: float | None = None
    # Of a count or an amount. The scores are then probability integral transforms.
    distribution: Distribution | None = None
    # The class of each score. Older models have none, and one limit for all classes.
    labels: Ints | None = None
    # Under time, the factor by which intervals are widened for change from period to period.
    widening: float = 1.0
    trend: TrendError | None = None

    def columns(
        self, features: pd.DataFrame, predictions: Floats, level: float
    ) -> dict[str, np.ndarray]:
        """`low` and `high`, or a `prediction_set` of classes with the likeliest first."""
        if self.distribution:
            self.limit(level)  # refuses a level that the scores cannot support
            rows = predictions[:, 0], self.target.exposure_in(features)
            rank = _rank(len(self.scores), level)
            low, high = calibrated_bounds(self.distribution, self.scores, rank, *rows)
            return {"low": low, "high": high}
        if self.spread:
            scales = self.spread.at(features, predictions)
            ahead = self.trend.at(features) if self.trend else 0.0
            low, high = self.bounds(predictions[:, 0], scales, level, ahead)
            return {"low": low, "high": high}
        sizes = self.members(predictions, level).sum(axis=1)
        order = np.argsort(-predictions, axis=1, kind="stable")
        names = np.array([str(label) for label in self.target.classes], object)
        sets = names[order[:, 0]]
        for place in range(1, sizes.max(initial=0)):
            more = sizes > place
            sets[more] += (SET_SEPARATOR + names)[order[more, place]]
        return {"prediction_set": sets}

    def bounds(
        self, predictions: Floats, scales: Floats, level: float, trend_error: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        reach = self.limit(level) * self.widening * scales
        reach = np.hypot(reach, NormalDist().inv_cdf((1 + level) / 2) * trend_error)
        low = np.maximum(predictions - reach, np.minimum(self.floor, predictions))
        return low, predictions + reach

    def members(self, probabilities: Floats, level: float) -> np.ndarray:
        """Whether each class is in each row's set. The likeliest always is."""
        inside = 1 - probabilities <= self.class_limits(level)
        return inside | (probabilities == probabilities.max(axis=1, keepdims=True))

    def class_limits(self, level: float) -> Floats:
        """A limit for each class from its own rows, so that a rare class is covered as often."""
        limits = np.full(self.target.outputs, self.limit(level))
        if self.labels is None:
            return limits
        sizes = np.bincount(self.labels, minlength=len(limits))
        scarce = np.array([_rank(size, level) > size for size in sizes])
        # Classes with too few rows for this level share a limit.
        pools = np.where(scarce, -1, np.arange(len(limits)))
        for pool, scores in pd.Series(self.scores).groupby(pools[self.labels]):
            limits[pools == pool] = scores.iloc[min(_rank(len(scores), level), len(scores)) - 1]
        return limits

    def supports(self, level: float) -> bool:
        return _rank(len(self.scores), level) <= len(self.scores)

    def limit(self, level: float) -> float:
        """The score that a new row stays within, with a chance of at least `level`."""
        if not 0 < level < 1:
            raise InputError(
                f"The interval must be a share between 0 and 1, such as 0.9, not {level}."
            )
        if not self.supports(level):
            count = len(self.scores)
            most = math.floor(1e5 * count / (count + 1)) / 1e5
            raise InputError(
                f"This model was calibrated on {count:,} rows, too few for an interval of {level}. "
                f"Ask for at most {most}, or train on more rows."
            )
        return float(self.scores[_rank(len(self.scores), level) - 1])


def _rank(count: int, level: float) -> int:
    return max(1, math.ceil((count + 1) * level - 1e-9))
