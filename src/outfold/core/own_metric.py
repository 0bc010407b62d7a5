"""Calling the user's loss function, in Outfold's form or in scikit-learn's."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from outfold.core import user_code
from outfold.core.arrays import Floats
from outfold.core.errors import InputError

# Of the metric, the targets, the predictions and weights that sum to 1.
Function = Callable[[Any, Floats, Floats, Floats], float]

_CHECKED_ROWS = 2000  # enough to hold every common class
# Exactly right predictions could be 0, of which a loss may take the logarithm.
_NEARLY_RIGHT = 0.99


def metric_function(name: str) -> Function:
    """`function(y, predictions, weights)`, or `function(y_true, y_pred, *, sample_weight)`."""
    function = user_code.resolve(name, "metric")
    if _accepts(function, 3):
        return partial(_with_weights, function)
    return partial(_as_in_scikit_learn, function, _accepts(function, 2, sample_weight=None))


def check_metric(metric: Any, problem: Any) -> None:
    """Refuse a user's function that fails, cannot weight rows or is no loss, before any fit."""
    if not metric.is_custom:
        return
    function = user_code.resolve(metric.name, "metric")
    y, classes = problem.y, len(problem.target.classes)
    if np.ptp(problem.weights) and not (
        _accepts(function, 3) or _accepts(function, 2, sample_weight=None)
    ):
        raise InputError(
            f"The rows have weights, which the metric {metric.name!r} cannot take. Give it a "
            "keyword sample_weight."
        )
    # In order of the target, so that the sample holds both of its ends.
    y = np.sort(y)[np.linspace(0, len(y) - 1, min(len(y), _CHECKED_ROWS)).astype(int)]
    if classes:
        y = np.append(y, np.arange(classes))
    right = np.eye(classes)[y] if classes else y[:, None]
    constant = np.tile(right.mean(axis=0), (len(y), 1))
    try:
        good = metric.score(y, _NEARLY_RIGHT * right + (1 - _NEARLY_RIGHT) * constant)
        poor = metric.score(y, constant)
    except Exception as error:
        given = "probabilities, not decided classes" if classes else "numbers"
        raise InputError(
            f"The metric {metric.name!r} fails ({type(error).__name__}: {error}). It is called as "
            f"function(y_true, y_pred) or function(y, predictions, weights), with {given}, and "
            "returns one number."
        ) from error
    if good > poor and not np.isclose(good, poor):
        raise InputError(
            f"The metric {metric.name!r} is higher for right predictions ({good:.3g}) than for a "
            f"constant ({poor:.3g}), and Outfold would minimise it. Return its negative, or name a "
            "built-in metric."
        )


def _accepts(function: Any, positional: int, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*[None] * positional, **keywords)
    except TypeError:
        return False
    except ValueError:  # compiled, so it has no signature
        return True
    return True


def _with_weights(function: Any, metric: Any, y: Floats, p: Floats, shares: Floats) -> float:
    return function(y, p, shares * len(y))


def _as_in_scikit_learn(
    function: Any, weighted: bool, metric: Any, y: Floats, p: Floats, shares: Floats
) -> float:
    if metric.positive is not None:
        y, p = (y == metric.positive).astype(int), p[:, [metric.positive]]
    p = p[:, 0] if p.shape[1] == 1 else p
    return function(y, p, sample_weight=shares * len(y)) if weighted else function(y, p)
