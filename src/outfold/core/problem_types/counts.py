"""Counts and amounts: a mean with a log link, fitted by Poisson, gamma or Tweedie deviance.

With an exposure, the target and the predictions are rates, and rows are weighted by exposure.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.metrics import Metric
from outfold.core.problem_types.base import ALL_ANALYSES, Loss, ProblemType
from outfold.core.problem_types.regression import MAE, RMSE, one_number
from outfold.core.settings.data import DevianceName

# Halfway between Poisson and gamma, the usual choice for insurance claims.
DEFAULT_TWEEDIE_POWER = 1.5
# The deviance is infinite at a mean of 0, which another kind of model may predict.
_SMALLEST_MEAN = 1e-30
# Beyond this, the square of a prediction would overflow.
_MAX_MARGIN = 300.0


@dataclass(frozen=True)
class Deviance(Loss):
    """The unit deviance of a variance that is proportional to the mean to this power."""

    name: DevianceName
    label: str
    power: float
    # On weak signals a plain average is hard to beat, and a strong signal outweighs this anyway.
    stacking_prior = 4.0

    def per_row(self, y: Floats, predictions: Floats) -> Floats:
        mean, p = np.maximum(predictions[:, 0], _SMALLEST_MEAN), self.power
        ratio = y / mean
        if p == 1:
            half = y * np.log(np.where(y > 0, ratio, 1)) - y + mean
        elif p == 2:
            half = ratio - np.log(ratio) - 1
        else:
            half = mean ** (2 - p) * (ratio ** (2 - p) - (2 - p) * ratio + 1 - p)
            half /= (1 - p) * (2 - p)
        return 2 * np.maximum(half, 0)

    def link(self, predictions: Floats) -> Floats:
        return np.log(np.maximum(predictions, _SMALLEST_MEAN))

    def inverse_link(self, margins: Floats) -> Floats:
        return np.exp(np.minimum(margins, _MAX_MARGIN))

    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        return self.link(np.array([np.average(y, weights=weights)]))

    def slopes(self, y: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """Each row's first and second derivative of half its deviance, in the log of its mean."""
        scale = np.maximum(mean, _SMALLEST_MEAN) ** (1 - self.power)
        return scale * (mean - y), scale * ((2 - self.power) * mean + (self.power - 1) * y)

    def dispersion(self, y: Floats, mean: Floats, weights: Floats) -> float:
        """The variance of the score over the information. A perfect fit gets a little above 0.

        Pearson's estimate would be ruled by the events in rows of very little exposure.
        """
        information = weights @ np.maximum(mean, _SMALLEST_MEAN) ** (2 - self.power)
        return float(np.sum((weights * self.slopes(y, mean)[0]) ** 2) / information + 1e-10)

    def derivatives(
        self, members: Floats, y: Floats, predictions: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        flat, mean = members.reshape(len(members), -1), predictions[:, 0]
        first, second = self.slopes(y, mean)
        precision = weights / self.dispersion(y, mean, weights)
        return flat @ (precision * first), (flat * (precision * second)) @ flat.T

    def balancing_offset(self, y: Floats, margins: Floats, weights: Floats) -> float:
        total = weights @ y
        return float(np.log(total / (weights @ self.inverse_link(margins)[:, 0]))) if total else 0.0


def lorenz_curve(y: Floats, predictions: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The cumulative shares of the weight and of the target, from the lowest prediction up."""
    order = np.argsort(predictions)
    ends = np.append(np.diff(predictions[order]) != 0, True)
    exposure, total = (np.append(0, np.cumsum(v[order])[ends]) for v in (weights, weights * y))
    return exposure / exposure[-1], total / total[-1]


def _gini(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    exposure, total = lorenz_curve(y, predictions[:, 0], shares)
    return 1 - 2 * np.trapezoid(total, exposure)


def _mean_deviance(
    loss: Deviance, metric: Metric, y: Floats, predictions: Floats, shares: Floats
) -> float:
    return float(shares @ loss.per_row(y, predictions))


def _d2(loss: Deviance, metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    """The share of the deviance explained."""
    if y.min() == y.max():
        return np.nan
    null = np.float64(shares @ loss.per_row(y, np.full((len(y), 1), shares @ y)))
    return 1 - float(shares @ loss.per_row(y, predictions)) / null


@cache
def _deviance_type(loss: Deviance, holds: str) -> ProblemType:
    return ProblemType(
        loss.name,
        holds=holds,
        has_classes=False,
        loss=loss,
        metrics=(
            Metric(loss.name, partial(_mean_deviance, loss)),
            Metric("d2", partial(_d2, loss), higher_is_better=True, lowest=-np.inf, highest=1.0),
            Metric("gini", _gini, higher_is_better=True, lowest=-1.0, highest=1.0, ranks_rows=True),
            RMSE,
            MAE,
        ),
        output_columns=one_number,
        analyses=ALL_ANALYSES - {"target_transform"},
        variant=lambda target: _with_power(loss, holds, target.power),
    )


def _with_power(loss: Deviance, holds: str, power: float | None) -> ProblemType:
    return _deviance_type(Deviance(loss.name, loss.label, power or loss.power), holds)


POISSON = _deviance_type(Deviance("poisson", "Poisson deviance", 1.0), "counts")
GAMMA = _deviance_type(Deviance("gamma", "gamma deviance", 2.0), "amounts above zero")
TWEEDIE = _deviance_type(
    Deviance("tweedie", "Tweedie deviance", DEFAULT_TWEEDIE_POWER), "amounts of zero or more"
)
