"""Target transforms and their inverses: class codes, Box-Cox powers and the log link."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.problem_types.base import Loss
from outfold.core.problem_types.counts import Deviance
from outfold.core.problem_types.regression import SQUARED_ERROR
from outfold.core.stats import skewness
from outfold.core.storage import storable
from outfold.learn.models.family import TrainingData

_SMEAR_POINTS = 32  # residuals are summarised, so that prediction stays cheap
_MIN_SKEWNESS = 0.5  # below it, a distribution is commonly taken as symmetric
# A deviance punishes a mean near 0 without limit. These shares of the mean are the least that a fit
# by squared error, and one with a log link, may predict.
_FLOOR_WITHOUT_LINK, _FLOOR_WITH_LINK = 0.02, 1e-9
# A robust fit of mostly zeros is nearly 0 everywhere, and stretching it would only magnify noise.
_MAX_STRETCH = 3.0


@storable("class_coding")
@dataclass(frozen=True)
class ClassCoding:
    """Families see only the classes that the training rows hold."""

    present: Ints
    outputs: int
    # What a class that was never seen gets.
    unseen_share: float

    def encode(self, y: Floats) -> Floats:
        return np.searchsorted(self.present, y)

    def decode(self, predictions: Floats) -> Floats:
        if len(self.present) == self.outputs:
            return predictions
        full = np.full((len(predictions), self.outputs), self.unseen_share)
        full[:, self.present] = predictions
        return full / full.sum(axis=1, keepdims=True)


@storable("number_coding")
@dataclass(frozen=True)
class NumberCoding:
    """Standardises, after a square root (power 0.5) or a logarithm (power 0) if asked."""

    power: float
    centre: float
    spread: float
    # A little above the highest value seen: undoing a logarithm blows a small error up.
    ceiling: float
    # Typical residuals. Averaging over them undoes the power without bias (Duan's smearing).
    smear: tuple[float, ...] = (0.0,)
    # Smearing takes the residuals to be alike in all rows. This makes up for the rest of the total.
    factor: float = 1.0
    floor: float = -np.inf

    def encode(self, y: Floats) -> Floats:
        return (box_cox(y, self.power) - self.centre) / self.spread

    def decode(self, predictions: Floats) -> Floats:
        values = (predictions + np.array(self.smear)) * self.spread + self.centre
        if self.power == 1:
            return np.maximum(values, self.floor)
        values = np.minimum(values, self.ceiling)
        undone = np.exp(values) if self.power == 0 else np.maximum(values, 0) ** 2
        return self.factor * undone.mean(axis=1, keepdims=True)

    def smeared(self, residuals: Floats) -> Self:
        parts = np.array_split(np.sort(residuals), min(_SMEAR_POINTS, len(residuals)))
        return replace(self, smear=tuple(float(part.mean()) for part in parts))

    def balanced(self, actual: float, predicted: float, non_negative: bool) -> Self:
        """Such that predictions whose mean was `predicted` have the `actual` one.

        What a fit misses of a non-negative target is its right tail, which grows with the mean.
        """
        ratio = actual / predicted if non_negative and predicted > 0 else 1.0
        if self.power != 1:
            return replace(self, factor=self.factor * ratio)
        ratio = min(ratio, _MAX_STRETCH)
        centre = ratio * (self.centre - predicted) + actual
        return replace(self, centre=centre, spread=ratio * self.spread)


@storable("log_link_coding")
@dataclass(frozen=True)
class LogLinkCoding:
    """Families see the target over its mean, and predict the logarithm of that."""

    scale: float
    # Above the logarithm of every value seen, since extrapolation grows exponentially.
    ceiling: float

    def encode(self, y: Floats) -> Floats:
        # LightGBM refuses a batch whose counts are all 0.
        return np.maximum(y / self.scale, _FLOOR_WITH_LINK**2)

    def decode(self, predictions: Floats) -> Floats:
        return self.scale * np.exp(np.clip(predictions, np.log(_FLOOR_WITH_LINK), self.ceiling))

    def balanced(self, actual: float, predicted: float, non_negative: bool) -> Self:
        return replace(self, scale=self.scale * actual / predicted) if actual else self


Coding = ClassCoding | NumberCoding | LogLinkCoding


def family_loss(coding: Coding, loss: Loss) -> Loss:
    """What a family is to minimise. Without a log link, squared error stands in for a deviance."""
    stands_in = isinstance(loss, Deviance) and not isinstance(coding, LogLinkCoding)
    return SQUARED_ERROR if stands_in else loss


def coded_rows(
    x: Floats, y: Floats, weights: Floats, target: Target, power: float = 1.0, log_link: bool = True
) -> tuple[Coding, TrainingData]:
    """`log_link` says whether the family can minimise a deviance, should the target have one."""
    coding: Coding
    # A floor keeps a class whose rows all weigh nothing from dividing by zero.
    weights, loss, classes = np.maximum(weights, 1e-9), target.type.loss, 0
    if target.classes:
        coding = ClassCoding(np.unique(y), target.outputs, 0.5 / (len(y) + target.outputs))
        classes = len(coding.present)
    elif isinstance(loss, Deviance) and log_link:
        mean = float(np.average(y, weights=weights)) or 1.0
        coding = LogLinkCoding(mean, np.floor(np.log(max(y.max() / mean, 1))) + 1)
    else:
        powered = box_cox(y, power)
        spread = float(powered.std()) or 1.0
        coding = NumberCoding(power, powered.mean(), spread, powered.max() + spread / 4)
        if isinstance(loss, Deviance):
            coding = replace(coding, floor=_FLOOR_WITHOUT_LINK * np.average(y, weights=weights))
    rows = TrainingData(x, coding.encode(y), classes, weights / weights.mean())
    return coding, replace(rows, loss=loss) if isinstance(coding, LogLinkCoding) else rows


def box_cox_power(y: Floats) -> float:
    """The power that leaves a positive, right-skewed target least skewed; otherwise 1."""
    if y.min() < 0 or y.min() == y.max() or skewness(y) < _MIN_SKEWNESS:
        return 1.0
    powers = (0.5, 0.0) if y.min() > 0 else (0.5,)
    return min(powers, key=lambda power: abs(float(skewness(box_cox(y, power)))))


def box_cox(y: Floats, power: float) -> Floats:
    return np.log(y) if power == 0 else y**power
