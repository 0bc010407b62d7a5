"""Bounds from learning theory: guarantees that assume only independent rows from one population.

They are worst cases, usually far above the true error, and never an estimate of it.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log, log2, sqrt

from scipy.special import ndtri

from outfold.core.errors import InputError


@dataclass(frozen=True)
class Bound:
    """With this confidence, the true error rate is at most `value`."""

    value: float
    confidence: float

    @property
    def vacuous(self) -> bool:
        """Whether it says nothing, since no error rate can exceed 1."""
        return self.value >= 1


def vc_bound(
    error: float, rows: int, dimension: float, confidence: float = 0.95, log_classes: float = 0
) -> Bound:
    """Vapnik's bound for any model of a class with this VC dimension, from its training error.

    When the class is itself one of many that were searched, give the log of their number.
    """
    _require_shares(confidence=confidence)
    _require_positive(rows=rows, dimension=dimension)
    # Sauer's count of labellings holds up to 2n. Beyond that the formula would fall again.
    dimension = min(dimension, 2 * rows)
    capacity = dimension * (log(2 * rows / dimension) + 1) + log_classes
    return _bound(error, 4 * (capacity - log((1 - confidence) / 4)) / rows, confidence)


def validation_bound(error: float, rows: int, models: int = 1, confidence: float = 0.95) -> Bound:
    """The bound for the best of several fixed models, from its error on rows that none has seen."""
    _require_shares(confidence=confidence)
    _require_positive(rows=rows, models=models)
    return _bound(error, 2 * (log(models) - log(1 - confidence)) / rows, confidence)


def margin_dimension(radius: float, weight_norm: float, features: int | None = None) -> float:
    """The most that the VC dimension of hyperplanes with this norm can be, within this radius."""
    _require_positive(radius=radius, weight_norm=weight_norm)
    by_margin = (radius * weight_norm) ** 2
    return (by_margin if features is None else min(by_margin, features)) + 1


def minimise_structural_risk(
    errors: Sequence[float],
    dimensions: Sequence[float],
    rows: int,
    confidence: float = 0.95,
    log_classes: Sequence[float] | None = None,
) -> tuple[int, tuple[Bound, ...]]:
    """Of nested classes, the position of the one with the lowest bound, and all their bounds.

    The bounds hold all at once, so the chosen one holds despite having been chosen.
    """
    if not len(errors) or len(errors) != len(dimensions):
        raise InputError("Give one training error and one VC dimension for each class.")
    searched = [0.0] * len(errors) if log_classes is None else log_classes
    bounds = tuple(
        vc_bound(error, rows, dimension, confidence, classes + log(len(errors)))
        for error, dimension, classes in zip(errors, dimensions, searched, strict=True)
    )
    return min(range(len(bounds)), key=lambda position: bounds[position].value), bounds


def pac_rows(
    error: float,
    confidence: float = 0.95,
    *,
    models: int | None = None,
    dimension: float | None = None,
    noise: float = 0,
) -> int:
    """Rows enough for the best-fitting model to have at most this error against the true rule.

    The class must hold that rule. Give its number of models or its VC dimension. `noise` is the
    chance that a label is flipped.
    """
    _require_shares(error=error, confidence=confidence)
    if not 0 <= noise < 0.5:
        raise InputError(f"noise must be at least 0 and below 0.5, not {noise}.")
    risk = 1 - confidence
    if models is not None and dimension is None:
        _require_positive(models=models)
        if noise:  # Angluin and Laird, 1988
            return ceil(2 * (log(2 * models) - log(risk)) / (error * (1 - 2 * noise)) ** 2)
        return ceil((log(models) - log(risk)) / error)
    if dimension is None or models is not None:
        raise InputError("Give either the number of models or the VC dimension.")
    _require_positive(dimension=dimension)
    if not noise:  # Blumer, Ehrenfeucht, Haussler and Warmuth, 1989
        return ceil(max(4 * log2(2 / risk), 8 * dimension * log2(13 / error)) / error)

    def enough(rows: int) -> bool:
        # Half the risk: the true rule meets more flipped labels than this (Hoeffding). The best
        # fit does no worse, and the other half goes to its VC bound on the noisy labels.
        training = min(1, noise + sqrt(log(2 / risk) / (2 * rows)))
        bound = vc_bound(training, rows, dimension, 1 - risk / 2)
        return bound.value <= noise + (1 - 2 * noise) * error

    return bisect_left(range(2**62), True, lo=1, key=enough)


def rows_for_precision(margin: float, error: float | None = None, confidence: float = 0.95) -> int:
    """Test rows enough to know an error rate to within this margin either way.

    Given the rate to expect, this is the normal approximation. Without it, it is Hoeffding's
    guarantee, which holds at any rate.
    """
    _require_shares(margin=margin, confidence=confidence)
    if error is None:
        return ceil(log(2 / (1 - confidence)) / (2 * margin**2))
    _require_shares(error=error)
    return ceil(error * (1 - error) * (ndtri((1 + confidence) / 2) / margin) ** 2)


def _bound(error: float, epsilon: float, confidence: float) -> Bound:
    if not 0 <= error <= 1:
        raise InputError(f"error is a rate, so it must lie from 0 to 1, not {error}.")
    return Bound(error + epsilon / 2 * (1 + sqrt(1 + 4 * error / epsilon)), confidence)


def _require_shares(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < 1:
            raise InputError(f"{name} must lie between 0 and 1, not {value}.")


def _require_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, not {value}.")
