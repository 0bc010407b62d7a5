"""The balance property: a model's predictions on its training rows add up to their total.

Least squares has it. A transformed target, a robust loss, lowered weights and a log link lose it,
so such a model's level is corrected, on the same training rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.problem_types.base import Loss
from outfold.core.problem_types.counts import Deviance
from outfold.learn.models.family import FittedModel, TrainingData
from outfold.learn.models.target_transform import ClassCoding, Coding, LogLinkCoding, NumberCoding

# The mean prediction is taken from a sample that is large enough for a standard error of this
# share of the target's size, within limits that bound the time.
_PRECISION, _MIN_ROWS, _MAX_ROWS = 0.004, 500, 20_000
_FLOORED_STEPS = 3


@dataclass(frozen=True)
class TotalBalance:
    target: Target
    loss: Loss
    y: Floats
    weights: Floats
    # Whether the family or the fit's weights may miss the mean, even without a transform.
    biased: bool

    def applied(self, coding: Coding, fitted: FittedModel, x: Floats) -> Coding:
        """The coding with its level corrected, if predictions are to be means and may not be."""
        if isinstance(coding, ClassCoding) or self.target.type.has_queries or not self.loss.smooth:
            return coding
        plain = isinstance(coding, NumberCoding) and coding.power == 1
        if plain and not self.biased and not isinstance(self.loss, Deviance):
            return coding
        actual = float(np.average(self.y, weights=self.weights + 1e-12))
        # A floor under the predictions makes their mean nonlinear in the correction.
        for _ in range(_FLOORED_STEPS if plain and isinstance(self.loss, Deviance) else 1):
            coding = coding.balanced(actual, self._mean(coding, fitted, x), bool(self.y.min() >= 0))
        return coding

    def _mean(self, coding: Coding, fitted: FittedModel, x: Floats) -> float:
        def predict(rows: Ints | slice) -> Floats:
            return coding.decode(fitted.predict(x[rows]))[:, 0]

        count = _MIN_ROWS
        if len(self.y) > 2 * count:
            predicted = predict(self._stratified(count))
            # Neighbours have about the same target, so they differ by what the sample leaves open.
            variance = np.mean(np.diff(predicted) ** 2) / 2
            count = int(np.fmin(variance / (_PRECISION * self._size) ** 2, _MAX_ROWS))
            if count <= _MIN_ROWS:
                return float(predicted.mean())
        if len(self.y) > 2 * count:
            return float(predict(self._stratified(count)).mean())
        return float(np.average(predict(slice(None)), weights=self.weights + 1e-12))

    @cached_property
    def _size(self) -> float:
        """The target's mean size or, if it varies little around that, its spread."""
        typical = self.y[self._stratified(_MAX_ROWS)]
        return min(np.abs(typical).mean(), 2 * typical.std()) or 1.0

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.y, kind="stable")

    def _stratified(self, count: int) -> Ints:
        """Rows evenly spaced along the sorted target, each in proportion to its weight."""
        reach = np.cumsum(self.weights[self._order])
        return self._order[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])]


def updated_level(
    coding: Coding, old: FittedModel, new: FittedModel, batch: TrainingData, share: float
) -> Coding:
    """Under a log link, the total on a batch moves toward the actual one by the batch's share."""
    if not isinstance(coding, LogLinkCoding):
        return coding
    before, after = (batch.weights @ coding.decode(m.predict(batch.x))[:, 0] for m in (old, new))
    actual = coding.scale * float(batch.weights @ batch.y)
    return coding.balanced(share * actual + (1 - share) * float(before), float(after), True)
