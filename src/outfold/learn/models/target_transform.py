"""Target transforms: class codes, or standardisation after a Box-Cox power, and their inverses."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.stats import skewness
from outfold.core.storage import storable
from outfold.learn.models.family import TrainingData

_SMEAR_POINTS = 32  # residuals are summarised, so that prediction stays cheap
_MIN_SKEWNESS = 0.5  # below it, a distribution is commonly taken as symmetric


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

    def encode(self, y: Floats) -> Floats:
        return (box_cox(y, self.power) - self.centre) / self.spread

    def decode(self, predictions: Floats) -> Floats:
        values = (predictions + np.array(self.smear)) * self.spread + self.centre
        if self.power == 1:
            return values
        values = np.minimum(values, self.ceiling)
        undone = np.exp(values) if self.power == 0 else np.maximum(values, 0) ** 2
        return undone.mean(axis=1, keepdims=True)

    def smeared(self, residuals: Floats) -> Self:
        parts = np.array_split(np.sort(residuals), min(_SMEAR_POINTS, len(residuals)))
        return replace(self, smear=tuple(float(part.mean()) for part in parts))


def coded_rows(
    x: Floats, y: Floats, weights: Floats, target: Target, power: float = 1.0
) -> tuple[ClassCoding | NumberCoding, TrainingData]:
    coding: ClassCoding | NumberCoding
    if target.classes:
        coding = ClassCoding(np.unique(y), target.outputs, 0.5 / (len(y) + target.outputs))
        classes = len(coding.present)
    else:
        powered = box_cox(y, power)
        spread = float(powered.std()) or 1.0
        coding = NumberCoding(power, powered.mean(), spread, powered.max() + spread / 4)
        classes = 0
    # A floor keeps a class whose rows all weigh nothing from dividing by zero.
    weights = np.maximum(weights, 1e-9)
    return coding, TrainingData(x, coding.encode(y), classes, weights / weights.mean())


def box_cox_power(y: Floats) -> float:
    """The power that leaves a positive, right-skewed target least skewed; otherwise 1."""
    if y.min() < 0 or y.min() == y.max() or skewness(y) < _MIN_SKEWNESS:
        return 1.0
    powers = (0.5, 0.0) if y.min() > 0 else (0.5,)
    return min(powers, key=lambda power: abs(float(skewness(box_cox(y, power)))))


def box_cox(y: Floats, power: float) -> Floats:
    return np.log(y) if power == 0 else y**power
