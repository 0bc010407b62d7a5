"""What the audit measures. Each measure is a ratio of two weighted sums over a group's rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.problem_types.counts import Deviance

# The commonest classes get rates of their own. Each adds four measures to every group.
_MAX_CLASSES = 8

Gap = Literal["error_gap", "selection_gap"]


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    numerator: Floats
    # Which rows count, and how much. It is 0 in a row that lacks a label which the measure needs.
    denominator: Floats
    kind: Literal["share", "positive", "signed"]
    # The finding that a gap in it raises, or None if it only describes the group.
    gap: Gap | None = "error_gap"
    # From the ratio to the figure that is shown, such as the root of a mean square.
    shown: Callable[[float], float] = float
    # The class that it is about, if there are more than two.
    of_class: str | None = None


def measures_of(target: Target, y: Floats, predictions: Floats, decided: Ints) -> list[Measure]:
    """`y` is NaN where a row has no label. Without any, only the predictions are measured."""
    known = ~np.isnan(y)
    # A stand-in at which every loss is defined. Its rows count for nothing.
    y = np.where(known, y, decided if target.classes else predictions[:, 0])
    y, loss = y.astype(int) if target.classes else y, target.type.loss
    losses = target.row_losses(y, predictions) * known
    found = [
        Measure("loss", loss.label, losses, known, "positive", _size_gap(target), loss.as_score),
        *(
            _of_classes(target, y, known, predictions, decided)
            if target.classes
            else _of_numbers(target, y, known, predictions[:, 0])
        ),
    ]
    return [each for each in found if each.denominator.any()]


def _size_gap(target: Target) -> Gap | None:
    """Counts and amounts vary more where they are large, so even true means err more there."""
    return None if isinstance(target.type.loss, Deviance) else "error_gap"


def _of_numbers(target: Target, y: Floats, known: Ints, predicted: Floats) -> Iterator[Measure]:
    kind: Literal["positive", "signed"] = "positive" if target.non_negative else "signed"
    noun, errors = "rate" if target.exposure else "value", (predicted - y) * known
    yield Measure("mae", "MAE", np.abs(errors), known, "positive", _size_gap(target))
    if isinstance(target.type.loss, Deviance):
        label = "actual over expected"
        yield Measure("actual_over_expected", label, y * known, predicted * known, "positive")
    else:
        yield Measure("calibration", "mean predicted less actual", errors, known, "signed")
    yield Measure("mean_actual", f"mean actual {noun}", y * known, known, kind, None)
    label, every = f"mean predicted {noun}", np.ones(len(y))
    yield Measure("mean_prediction", label, predicted, every, kind, "selection_gap")


def _of_classes(
    target: Target, y: Ints, known: Ints, probabilities: Floats, decided: Ints
) -> Iterator[Measure]:
    yield Measure("error_rate", "error rate", (decided != y) & known, known, "share")
    sizes = np.bincount(np.append(y[known], decided), minlength=target.outputs)
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_CLASSES])
    for at in commonest if target.positive is None else [target.positive]:
        name = str(target.classes[at]) if target.positive is None else None
        actual, other, chosen = (y == at) & known, (y != at) & known, decided == at
        errors, label = (probabilities[:, at] - actual) * known, "predicted less actual share"
        yield Measure("calibration", label, errors, known, "signed", of_class=name)
        rates: tuple[tuple[str, Ints, Ints, Gap | None], ...] = (
            ("base_rate", actual, known, None),
            ("selection_rate", chosen, np.ones(len(y), bool), "selection_gap"),
            ("true_positive_rate", chosen, actual, "error_gap"),
            ("false_positive_rate", chosen, other, "error_gap"),
            ("precision", actual, chosen & known, "error_gap"),
        )
        for key, hits, among, gap in rates:
            label = key.replace("_", " ")
            yield Measure(key, label, hits & among, among, "share", gap, of_class=name)
