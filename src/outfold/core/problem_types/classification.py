"""Binary and multiclass classification: a probability for each class, fitted by log loss."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, decide
from outfold.core.problem_types.base import ALL_ANALYSES, Label, Loss, ProblemType

# Log loss is clipped here, so that one confident mistake cannot make it infinite.
MIN_PROBABILITY = 1e-7


class LogLoss(Loss):
    """Two classes have one margin, the log odds of the second. More have one each (softmax)."""

    name = "log_loss"
    label = "log loss"

    def per_row(self, y: Floats, predictions: Floats) -> Floats:
        return -np.log(np.maximum(predictions[np.arange(len(y)), y], MIN_PROBABILITY))

    def link(self, predictions: Floats) -> Floats:
        logs = np.log(predictions + 1e-6)  # a forest can give exactly 0
        if logs.shape[1] == 2:
            return logs[:, 1:] - logs[:, :1]
        return logs - logs.mean(axis=1, keepdims=True)

    def inverse_link(self, margins: Floats) -> Floats:
        if margins.shape[1] == 1:
            second = 0.5 + 0.5 * np.tanh(0.5 * margins)
            return np.hstack([1 - second, second])
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        counts = np.maximum(np.bincount(y, weights, outputs), 0.5)  # half a row for an absent class
        return self.link(counts[None, :] / counts.sum())[0]

    def derivatives(
        self, members: Floats, y: Floats, predictions: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        flat = members.reshape(len(members), -1)
        if predictions.shape[1] == 2:
            second = predictions[:, 1]
            variances = weights * second * (1 - second)
            return flat @ (weights * (second - y)), (flat * variances) @ flat.T
        means = np.einsum("mrk,rk->mr", members, predictions)
        gradient = (means - members[:, np.arange(len(y)), y]) @ weights
        squares = (flat * (predictions * weights[:, None]).ravel()) @ flat.T
        return gradient, squares - (means * weights) @ means.T


LOG_LOSS = LogLoss()


def _log_loss(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    return float(shares @ LOG_LOSS.per_row(y, predictions))


def _brier(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    squares = (predictions**2).sum(axis=1) - 2 * predictions[np.arange(len(y)), y] + 1
    return shares @ squares / (1 if metric.positive is None else 2)


def _one_vs_rest(
    area: Callable[[Floats, Floats], float],
    metric: Metric,
    y: Floats,
    predictions: Floats,
    shares: Floats,
) -> float:
    """A curve's area for the positive class, or its mean over each class against the rest."""
    areas = []
    for label in np.unique(y) if metric.positive is None else [metric.positive]:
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
    count = predictions.shape[1]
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
    return np.nanmean(each) if metric.positive is None else each[metric.positive]


def _cost(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    costs = 1 - np.eye(predictions.shape[1]) if metric.costs is None else metric.costs
    return (_confusion(metric, y, predictions, shares) * costs).sum()


def _class_and_probabilities(
    predictions: Floats, classes: tuple[Label, ...], decided: Callable[[Floats], Ints]
) -> dict[str, Any]:
    labels = pd.Series(classes).array.take(decided(predictions))
    names = [f"probability_{label}" for label in classes]
    return {"prediction": labels} | dict(zip(names, predictions.T, strict=True))


_share = partial(Metric, higher_is_better=True, highest=1.0)

BINARY = ProblemType(
    "binary",
    holds="classes",
    has_classes=True,
    loss=LOG_LOSS,
    metrics=(
        Metric("log_loss", _log_loss),
        _share("roc_auc", partial(_one_vs_rest, _roc_area), ranks_rows=True),
        _share("average_precision", partial(_one_vs_rest, _precision_area), ranks_rows=True),
        _share("accuracy", _accuracy),
        _share("balanced_accuracy", _balanced_accuracy, tunes_threshold=True),
        _share("f1", _f1, tunes_threshold=True),
        Metric("brier", _brier, highest=2.0),
        Metric("cost", _cost, lowest=-np.inf),
    ),
    output_columns=_class_and_probabilities,
    analyses=ALL_ANALYSES - {"target_transform"},
    has_positive_class=True,
)
MULTICLASS = replace(BINARY, name="multiclass", has_positive_class=False)
