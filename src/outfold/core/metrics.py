"""Evaluation metrics and scores. Each problem type lists the metrics that suit it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.own_metric import metric_function
from outfold.core.storage import storable


@storable("score")
@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, and the value of ignoring every feature."""

    metric: str
    value: float
    low: float
    high: float
    baseline: float


@dataclass(frozen=True)
class Metric:
    name: str
    # Of this metric, the targets, the predictions and weights that sum to 1. Plain numpy rather
    # than scikit-learn's metrics, because a bootstrap scores thousands of times.
    function: Callable[["Metric", Floats, Floats, Floats], float]
    higher_is_better: bool = False
    lowest: float = 0.0
    highest: float = np.inf
    # It depends on the order of all rows' predictions, as an area under a curve does.
    ranks_rows: bool = False
    # It is best served by another decision threshold than the likeliest class.
    tunes_threshold: bool = False
    # The position of the positive class, for a binary target.
    positive: int | None = None
    # How classes are decided: see `decide`.
    payoff: Floats | None = None
    # The cost of predicting a column's class for a row's class.
    costs: Floats | None = None
    # For ranking, the queries of the rows to be scored.
    queries: Ints | None = None

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> float:
        """NaN where these rows cannot tell, such as an AUC over one class."""
        weights = np.ones(len(y)) if weights is None else weights
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.function(self, y, predictions, weights / weights.sum()))

    def loss(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> float:
        """The score, signed so that lower is better."""
        return self.score(y, predictions, weights) * (-1 if self.higher_is_better else 1)

    @property
    def is_custom(self) -> bool:
        return ":" in self.name


def decide(probabilities: Floats, payoff: Floats | None) -> Ints:
    """The class with the highest expected payoff[true, decided]; without one, the likeliest."""
    return (probabilities if payoff is None else probabilities @ payoff).argmax(axis=1)


def custom_metric(name: str) -> Metric:
    """The user's loss, named as `module:function`."""
    return Metric(name, metric_function(name), lowest=-np.inf)
