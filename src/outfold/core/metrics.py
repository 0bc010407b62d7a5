"""What a model is judged by. Plain numpy, because a bootstrap scores thousands of times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, suggestion
from outfold.core.problem import Target
from outfold.core.problem_types.ranking import ndcg
from outfold.core.storage import storable

MIN_PROBABILITY = 1e-7


@storable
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
    target: Target
    function: Callable[["Metric", Floats, Floats, Floats], float]
    higher_is_better: bool
    lowest: float = 0.0
    highest: float = np.inf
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
    def is_users(self) -> bool:
        return ":" in self.name


def decide(probabilities: Floats, payoff: Floats | None) -> Ints:
    """The class with the highest expected payoff[true, decided]; without one, the likeliest."""
    return (probabilities if payoff is None else probabilities @ payoff).argmax(axis=1)


def row_losses(y: Floats, predictions: Floats, target: Target) -> Floats:
    """Each row's log loss, or its squared error."""
    if not target.classes:
        return (y - predictions[:, 0]) ** 2
    return -np.log(np.maximum(predictions[np.arange(len(y)), y], MIN_PROBABILITY))


def _mean_loss(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return float(shares @ metric.target.row_losses(y, predictions))


def _rmse(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return np.sqrt(_mean_loss(metric, y, predictions, shares))


def _mae(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return shares @ np.abs(y - predictions[:, 0])


def _r2(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    if y.min() == y.max():
        return np.nan
    return 1 - _mean_loss(metric, y, predictions, shares) / (shares @ (y - shares @ y) ** 2)


def _brier(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    squares = (predictions**2).sum(axis=1) - 2 * predictions[np.arange(len(y)), y] + 1
    return shares @ squares / (2 if metric.target.task == "binary" else 1)


def _over_classes(
    area: Callable[[Floats, Floats], float],
    metric: Metric,
    y: Floats,
    predictions: Floats,
    shares: Floats,
) -> float:
    """A curve's area for the positive class, or its mean over each class against the rest."""
    areas = []
    for label in np.unique(y) if metric.target.positive is None else [metric.target.positive]:
        order = np.argsort(-predictions[:, label])
        ends = np.append(np.diff(predictions[order, label]) != 0, True)
        hit = y[order] == label
        hits, misses = np.cumsum(shares[order] * hit), np.cumsum(shares[order] * ~hit)
        areas.append(area(np.append(0, hits[ends]), np.append(0, misses[ends])))
    return sum(areas) / len(areas)


def _roc_area(hits: Floats, misses: Floats) -> float:
    return np.trapezoid(hits, misses) / (hits[-1] * misses[-1])


def _precision_area(hits: Floats, misses: Floats) -> float:
    return np.diff(hits) @ np.nan_to_num(hits / (hits + misses))[1:] / hits[-1]


def _confusion(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> Floats:
    count = metric.target.outputs
    cells = y * count + decide(predictions, metric.payoff)
    return np.bincount(cells, shares, count * count).reshape(count, count)


def _accuracy(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return _confusion(metric, y, predictions, shares).trace()


def _balanced_accuracy(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    confusion = _confusion(metric, y, predictions, shares)
    return np.nanmean(confusion.diagonal() / confusion.sum(axis=1))


def _f1(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    confusion = _confusion(metric, y, predictions, shares)
    each = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    return np.nanmean(each) if metric.target.positive is None else each[metric.target.positive]


def _cost(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    mistakes = 1 - np.eye(metric.target.outputs)
    costs = mistakes if metric.costs is None else metric.costs
    return (_confusion(metric, y, predictions, shares) * costs).sum()


def _ndcg(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    assert metric.queries is not None
    return ndcg(y, predictions[:, 0], metric.queries, shares)


def _users_loss(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return resolve_name(metric.name)(y, predictions, shares * len(y))


# Name: the function, whether higher is better, and the range. The first of each is the default.
_FOR_CLASSES = {
    "log_loss": (_mean_loss, False, 0.0, np.inf),
    "roc_auc": (partial(_over_classes, _roc_area), True, 0.0, 1.0),
    "average_precision": (partial(_over_classes, _precision_area), True, 0.0, 1.0),
    "accuracy": (_accuracy, True, 0.0, 1.0),
    "balanced_accuracy": (_balanced_accuracy, True, 0.0, 1.0),
    "f1": (_f1, True, 0.0, 1.0),
    "brier": (_brier, False, 0.0, 2.0),
    "cost": (_cost, False, -np.inf, np.inf),
}
_FOR_NUMBERS = {
    "rmse": (_rmse, False, 0.0, np.inf),
    "mae": (_mae, False, 0.0, np.inf),
    "r2": (_r2, True, -np.inf, 1.0),
}
_FOR_RANKS = {"ndcg": (_ndcg, True, 0.0, 1.0)}


def _known(target: Target) -> dict:
    if target.task == "ranking":
        return _FOR_RANKS
    return _FOR_CLASSES if target.classes else _FOR_NUMBERS


def metric_names(target: Target) -> list[str]:
    return list(_known(target))


def get_metric(name: str | None, target: Target) -> Metric:
    """A metric by name, or the user's loss as `module:function(y, predictions, weights)`."""
    known = _known(target)
    name = name or next(iter(known))
    if name in known:
        return Metric(name, target, *known[name])
    if ":" not in name:
        raise InputError(
            f"{name!r} is no metric for a {target.task} target. {suggestion(name, known)}"
        )
    try:
        resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The metric {name!r} cannot be imported ({error}). Put its module on PYTHONPATH."
        ) from error
    return Metric(name, target, _users_loss, higher_is_better=False, lowest=-np.inf)
