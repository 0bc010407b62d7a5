"""Any metric as a loss that can rise by a share, so that one tolerance serves them all."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, Score
from outfold.core.rounding import number
from outfold.core.stats import Z_95, sample_positions

_DRAWS, _MAX_CELLS = 60, 20_000  # they bound the time; only a standard error is needed
# No batch is cleared unless a loss of this many times the claimed one is ruled out.
MAX_CLEARED_LOSS = 2


@dataclass(frozen=True)
class RelativeLoss:
    metric: Metric
    training: Score

    @property
    def power(self) -> int:
        return 2 if self.metric.name in ("rmse", "mae", "pinball") else 1

    def loss(self, value: float) -> float:
        """What a score falls short of perfection, with errors in the target's units squared."""
        return (
            self.metric.highest - value if self.metric.higher_is_better else value
        ) ** self.power

    @property
    def unit(self) -> float:
        """The training loss, but not so near zero that a tiny rise would be a large share of it."""
        floor = 1e-3 * abs(self.loss(self.training.baseline))
        return max(abs(self.loss(self.training.value)), floor, 1e-300)

    def rise(self, value: float) -> float:
        return (self.loss(value) - self.loss(self.training.value)) / self.unit

    def value(self, rise: float) -> float:
        """The score whose loss is this share above the training loss."""
        loss = self.loss(self.training.value) + rise * self.unit
        loss = np.sqrt(max(loss, 0)) if self.power == 2 else loss
        value = self.metric.highest - loss if self.metric.higher_is_better else loss
        return float(np.clip(value, self.metric.lowest, self.metric.highest))

    def scaled(self, factor: float) -> "RelativeLoss":
        """Against a training loss that is so many times as high."""
        if factor == 1:
            return self
        return replace(self, training=replace(self.training, value=self.value(factor - 1)))

    def score(self, rise: float, error: float) -> Score:
        """With a 95% interval. A loss that cannot be negative is taken to err by a factor."""
        level = 1 + rise
        if level > 0 and np.isfinite(self.metric.lowest):
            factor = np.exp(min(Z_95 * error / level, 10))
            ends = level / factor - 1, level * factor - 1
        else:
            ends = rise - Z_95 * error, rise + Z_95 * error
        low, high = sorted(map(self.value, ends))
        return Score(self.metric.name, self.value(rise), low, high, self.training.baseline)

    def replicates(
        self,
        y: Floats,
        predictions: Floats,
        weights: list[Floats],
        seed: int,
        units: Ints | None = None,
    ) -> Floats:
        """Bayesian bootstrap deviations of the rise, with the same draws for all `weights`."""
        rows = sample_positions(len(y), max(_MAX_CELLS // predictions.shape[1], 2_000), seed)
        scale = np.sqrt(len(rows) / len(y))
        y, predictions, weights = y[rows], predictions[rows], [each[rows] for each in weights]
        draws = np.random.default_rng(seed).exponential(size=(_DRAWS, len(rows)))
        if units is not None:
            draws = draws[:, np.unique(units[rows], return_inverse=True)[1]]
        rises = np.array(
            [
                [self.rise(self.metric.score(y, predictions, draw * each)) for each in weights]
                for draw in draws
            ]
        )
        return np.nan_to_num(rises - rises.mean(axis=0)) * scale


def score_text(score: Score) -> str:
    return f"{number(score.value)} ({number(score.low)} to {number(score.high)})"
