"""Where the held-out predictions went wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.curves import reliability, tradeoff
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Grid, Heat, Line, Plot, Points
from outfold.report.chapters.decisions import decision_chapter
from outfold.report.wording import number

_MAX_ROWS = 200_000
_MAX_CURVES = 6
_MAX_CLASSES = 25
_DIAGONAL = np.array([0.0, 1.0])


@dataclass(frozen=True)
class _HeldOut:
    target: Target
    rows: Ints
    y: Floats
    predictions: Floats
    weights: Floats


def error_chapters(trained: TrainingResult) -> list[Chapter]:
    problem = trained.problem
    if problem.target.task == "ranking":
        return []
    kept = sample_positions(len(trained.scored), _MAX_ROWS, np.random.default_rng(0))
    at = trained.scored[kept]
    held = _HeldOut(
        problem.target, problem.rows[at], problem.y[at], trained.held_out[kept], problem.weights[at]
    )
    which = "a random sample of " if len(kept) < len(trained.scored) else ""
    blocks: list[Block] = [
        f"From {which}{len(kept):,} rows, each predicted by models that had not seen it."
    ]
    if not problem.target.classes:
        return [Chapter("errors", "How far off it is", [*blocks, *_residuals(held)])]
    decided = trained.ensemble.decide(held.predictions)
    count = problem.target.outputs
    confusion = np.bincount(held.y * count + decided, minlength=count**2).reshape(count, count)
    names = [str(label) for label in problem.target.classes]
    by_class = _by_class(confusion, names)
    blocks += [_calibration(held), *_tradeoffs(held), _confusion(confusion, names), by_class]
    mistakes = Chapter("errors", "What it gets wrong", blocks, tables={"classes": by_class.frame})
    return [decision_chapter(trained), mistakes]


def _residuals(held: _HeldOut) -> Iterator[Block]:
    name, predicted = held.target.name, held.predictions[:, 0]
    errors = held.y - predicted
    ends = np.array([predicted.min(), predicted.max()])
    worst = np.argsort(-np.abs(errors), kind="stable")[:5]
    labels = [f"row {row}" for row in held.rows[worst]]
    yield Plot(
        "Actual against predicted",
        f"predicted {name}",
        f"actual {name}",
        [Points(predicted, held.y), Line(ends, ends, "no error", guide=True)],
        f"Half of the errors are below {number(np.median(np.abs(errors)))}, and nine in ten below "
        f"{number(np.quantile(np.abs(errors), 0.9))}.",
    )
    bins = np.array_split(np.argsort(predicted), int(np.clip(len(errors) // 40, 1, 15)))
    middles = np.array([np.median(predicted[rows]) for rows in bins])
    low, high = np.array([np.quantile(errors[rows], [0.1, 0.9]) for rows in bins]).T
    means = np.array([errors[rows].mean() for rows in bins])
    yield Plot(
        "Residuals",
        f"predicted {name}",
        "actual less predicted",
        [
            Points(predicted, errors),
            Points(predicted[worst], errors[worst], "largest errors", marked=True, names=labels),
            Line(ends, np.zeros(2), guide=True),
            Line(middles, means, "mean and middle 80%", low, high),
        ],
        "A line that leaves zero shows a bias. A band that widens shows where it is less sure.",
    )


def _calibration(held: _HeldOut) -> Plot:
    if (positive := held.target.positive) is not None:
        given, happened = held.predictions[:, positive], held.y == positive
        label = held.target.classes[positive]
        x_label, y_label = f"predicted probability of {label}", f"share that was {label}"
    else:
        given, happened = held.predictions.max(axis=1), held.y == held.predictions.argmax(axis=1)
        x_label, y_label = "probability of the likeliest class", "share in which it was right"
    curve = reliability(given, happened, held.weights)
    ends = np.array([curve.predicted.min(), curve.predicted.max()])
    marks = [
        Line(ends, ends, "perfect", guide=True),
        Line(
            curve.predicted,
            curve.observed,
            "observed, 95% interval",
            curve.low,
            curve.high,
            dots=True,
        ),
    ]
    caption = "Where the band holds the diagonal, a probability can be taken at face value."
    return Plot("Calibration", x_label, y_label, marks, caption)


def _tradeoffs(held: _HeldOut) -> list[Plot]:
    target = held.target
    shares = np.bincount(held.y, held.weights, target.outputs) / held.weights.sum()
    losses = np.bincount(held.y, target.row_losses(held.y, held.predictions), target.outputs)
    labels = np.argsort(-losses, kind="stable")[:_MAX_CURVES].tolist()
    labels = sorted(labels) if target.positive is None else [target.positive]
    curves = {
        str(target.classes[label]): tradeoff(
            held.predictions[:, label], held.y == label, held.weights
        )
        for label in labels
        if 0 < shares[label] < 1 - 1e-12
    }
    roc = [Line(c.false_alarms, c.recall, name) for name, c in curves.items()]
    precision = [Line(c.recall, c.precision, name) for name, c in curves.items()]
    roc.append(Line(_DIAGONAL, _DIAGONAL, "guessing", guide=True))
    which = "Each class against the rest."
    if target.positive is not None:
        which = "Each point is one threshold on the probability."
        precision.append(
            Line(_DIAGONAL, np.full(2, shares[target.positive]), "guessing", guide=True)
        )
    elif target.outputs > _MAX_CURVES:
        which = f"The {_MAX_CURVES} classes with the most loss, each against the rest."
    found = "share of the class found (recall)"
    return [
        Plot("ROC curve", "share of other rows flagged", found, roc, f"{which} Top left is best."),
        Plot(
            "Precision and recall",
            found,
            "share of flags that are right (precision)",
            precision,
            f"{which} Top right is best.",
            y_span=(0, 1),
        ),
    ]


def _confusion(confusion: Ints, names: list[str]) -> Plot:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    mistakes = confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MAX_CLASSES])
    caption = "Counts of rows. Those on the diagonal were right."
    if len(shown) < len(names):
        caption += f" Only the {len(shown)} classes in the most mistakes are shown."
    labels, cells = [names[label] for label in shown], np.ix_(shown, shown)
    heat = Heat(confusion[cells], labels, labels, "share of the actual class", shares[cells])
    return Plot("Confusion", "predicted class", "actual class", [heat], caption)


def _by_class(confusion: Ints, names: list[str]) -> Grid:
    right = pd.Series(confusion.diagonal())
    wrong = confusion - np.diag(right)
    frame = pd.DataFrame(
        {
            "class": names,
            "rows": confusion.sum(axis=1),
            "recall": (right / confusion.sum(axis=1)).round(3),
            "precision": (right / confusion.sum(axis=0)).round(3),
        }
    )
    if len(names) > 2:
        frame["most often taken for"] = [names[row.argmax()] if row.any() else "" for row in wrong]
    return Grid(
        "Each class, the hardest first",
        frame.sort_values(["recall", "precision"], kind="stable", ignore_index=True),
        "Recall is the share of a class that was found, and precision the share of its predictions "
        "that were right.",
    )
