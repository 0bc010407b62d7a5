"""Decision thresholds and cost matrices: how probabilities become classes."""

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.errors import InputError, suggestion
from outfold.core.metrics import Metric
from outfold.core.problem import Target


def cost_matrix(costs: dict[str, dict[str, float]], target: Target) -> Floats:
    """Rows are true classes. An unnamed mistake costs 1, and an unnamed right answer 0."""
    if not target.classes:
        raise InputError(f"costs apply to classes, but {target.name!r} holds numbers. Remove them.")
    names = [str(label) for label in target.classes]
    matrix = 1 - np.eye(len(names))
    for true, row in costs.items():
        for predicted, cost in row.items():
            for name in {true, predicted} - set(names):
                raise InputError(
                    f"costs name {name!r}, which is no class. {suggestion(name, names)}"
                )
            matrix[names.index(true), names.index(predicted)] = cost
    return matrix


def best_payoff(metric: Metric, y: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """A threshold searched on these rows for two classes; for more, the rule that theory gives."""
    shares = np.maximum(np.bincount(y, weights, probabilities.shape[1]) / weights.sum(), 1e-9)
    positive = metric.positive
    if positive is None:
        if metric.costs is not None:
            return -metric.costs
        return np.diag(shares ** (-0.5 if metric.name == "f1" else -1.0))

    order = np.argsort(-probabilities[:, positive])
    chance = probabilities[order, positive]
    # Half label and half probability: the labels alone would give a jumpy threshold.
    is_positive = ((y[order] == positive) + chance) / 2
    hits = np.append(0, np.cumsum(weights[order] * is_positive))
    false_alarms = np.append(0, np.cumsum(weights[order] * (1 - is_positive)))
    if metric.costs is not None:
        saved = metric.costs[:, 1 - positive] - metric.costs[:, positive]
        gain = hits * saved[positive] + false_alarms * saved[1 - positive]
    elif metric.name == "f1":
        gain = hits / (hits + false_alarms + hits[-1])
    else:
        gain = hits / hits[-1] - false_alarms / false_alarms[-1]
    above, below = np.append(1, chance), np.append(chance, 0)
    cut = np.where(above > below, gain, -np.inf).argmax()
    threshold = (above[cut] + below[cut]) / 2
    return np.diag(np.where(np.arange(2) == positive, 1 - threshold, threshold))


def threshold_of(payoff: Floats | None, target: Target) -> float | None:
    """The probability above which a binary model predicts the positive class."""
    if target.positive is None:
        return None
    return 0.5 if payoff is None else float(payoff[1 - target.positive, 1 - target.positive])
