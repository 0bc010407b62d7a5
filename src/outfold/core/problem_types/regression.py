"""Regression: a number for each row, fitted by squared or absolute error."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.metrics import Metric
from outfold.core.problem_types.base import Loss, ProblemType

# The total is piecewise linear in the offset, so a few steps find it.
_BALANCING_STEPS = 4
# The variance of a noisy amount goes as this power of its mean, as under Tweedie's distribution.
# A mean counts as at least this share of the overall one, which bounds a row's weight.
_VARIANCE_POWER, _LEAST_SHARE_OF_MEAN = 1.5, 0.1


@dataclass(frozen=True)
class SquaredError(Loss):
    name = "squared_error"
    label = "RMSE"
    # No prediction is lower.
    floor: float = -np.inf

    def per_row(self, y: Floats, predictions: Floats) -> Floats:
        return (y - predictions[:, 0]) ** 2

    def link(self, predictions: Floats) -> Floats:
        return predictions

    def inverse_link(self, margins: Floats) -> Floats:
        return np.maximum(margins, self.floor)

    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        return np.array([np.average(y, weights=weights)])

    def derivatives(
        self, members: Floats, y: Floats, predictions: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        flat, errors = members.reshape(len(members), -1), predictions[:, 0] - y
        squares, mean = errors**2, np.average(y, weights=weights)
        shape = np.ones(len(y))
        if self.floor == 0 and 0 < mean**2 < np.average(squares, weights=weights):
            # Errors that exceed the mean of an amount grow with it. Plain least squares would fit
            # the few largest rows, and stretch the predictions until the lowest are 0.
            shape = np.maximum(predictions[:, 0] / mean, _LEAST_SHARE_OF_MEAN) ** _VARIANCE_POWER
        # The small terms keep a perfect fit from dividing by zero.
        variance = np.average(squares / shape, weights=weights) + 1e-10 * np.var(y) + 1e-200
        precision = weights / (variance * shape)
        return flat @ (precision * errors), (flat * precision) @ flat.T

    def margin_scale(self, y: Floats, predictions: Floats) -> float:
        return (y - predictions[:, 0]).std()

    def as_score(self, mean: float) -> float:
        return float(np.sqrt(mean))

    def balancing_offset(self, y: Floats, margins: Floats, weights: Floats) -> float:
        """Takes back what the floor adds, by Newton's method."""
        values, offset = margins[:, 0], 0.0
        total = weights @ values
        for _ in range(_BALANCING_STEPS if values.min() < self.floor < total else 0):
            excess = weights @ np.maximum(values + offset, self.floor) - total
            offset -= excess / weights[values + offset > self.floor].sum()
        return float(offset)


class AbsoluteError(SquaredError):
    name = "absolute_error"
    label = "MAE"
    smooth = False

    def as_score(self, mean: float) -> float:
        return mean

    def per_row(self, y: Floats, predictions: Floats) -> Floats:
        return np.abs(y - predictions[:, 0])

    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")


SQUARED_ERROR, ABSOLUTE_ERROR = SquaredError(), AbsoluteError()


def _rmse(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return np.sqrt(shares @ SQUARED_ERROR.per_row(y, predictions))


def _mae(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return float(shares @ ABSOLUTE_ERROR.per_row(y, predictions))


def _r2(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    if y.min() == y.max():
        return np.nan
    error = float(shares @ SQUARED_ERROR.per_row(y, predictions))
    return 1 - error / np.float64(shares @ (y - shares @ y) ** 2)


def one_number(predictions: Floats, *_: Any) -> dict[str, Any]:
    return {"prediction": predictions[:, 0]}


RMSE, MAE = Metric("rmse", _rmse), Metric("mae", _mae)

REGRESSION: ProblemType = ProblemType(
    "regression",
    holds="numbers",
    has_classes=False,
    loss=SQUARED_ERROR,
    metrics=(RMSE, MAE, Metric("r2", _r2, higher_is_better=True, lowest=-np.inf, highest=1.0)),
    output_columns=one_number,
    loss_by_metric={"mae": ABSOLUTE_ERROR},
    variant=lambda target: NON_NEGATIVE if target.non_negative else REGRESSION,
)
NON_NEGATIVE: ProblemType = replace(
    REGRESSION, loss=SquaredError(floor=0.0), loss_by_metric={"mae": AbsoluteError(floor=0.0)}
)
