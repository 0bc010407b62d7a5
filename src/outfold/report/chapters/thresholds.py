"""The decision threshold of a binary model, and the one for any other recall or precision."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from outfold.analysis.explanation.rare_classes import rare_class_finding
from outfold.analysis.explanation.thresholds import MIN_FLAGGED, Thresholds
from outfold.core.rounding import percent
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Block, Chapter, Code, Grid, Line, Mark, Plot, Points
from outfold.report.wording import exact

FILE = "thresholds.csv"
# In percent: the needs that the short tables answer.
_RECALLS = (99, *range(95, 45, -5), 40, 30, 20, 10)
_PRECISIONS = (99, *range(95, 45, -5), 40, 30, 20, 10, 5, 2, 1)
_MARKED_RECALLS = (0.25, 0.5, 0.7, 0.8, 0.9, 0.97)  # far enough apart for their labels


def threshold_chapter(trained: TrainingResult, found: Thresholds | None) -> Chapter:
    target, findings = trained.problem.target, [rare_class_finding(trained, found)]
    if target.positive is None or found is None:
        return Chapter("errors", "Rare classes", findings=findings)
    name, own = str(target.classes[target.positive]), found.current
    title = "Choosing a threshold"
    if not found.positives:
        verdict = f"The positive class is {name!r}, but no held-out row has it."
        return Chapter("errors", title, [verdict], findings, [verdict])
    outcome = f"for a recall of {percent(own.recall)} and a precision of {percent(own.precision)}"
    verdict = (
        f"The positive class is {name!r} ({percent(found.rate)} of rows). It is predicted above a "
        f"probability of {found.own:.3g}, "
        f"{outcome if own.flagged else 'which no held-out row reaches'}."
    )
    example = found.for_recall(0.8)
    example = own if example is None else example
    precisions = [need for need in _PRECISIONS if need > 100 * found.rate]
    blocks: list[Block] = [
        f"{verdict} Recall is the share of {name!r} rows that are flagged, and precision the share "
        f"of flagged rows that are {name!r}. All figures are from the out-of-fold predictions of "
        f"{len(trained.scored):,} rows, {found.positives:,} of them {name!r}, with 95% Wilson "
        "intervals in brackets. Where a figure is a requirement, choose a threshold whose whole "
        "interval meets it.",
        "Another threshold needs no retraining, and changes no probability. For a recall of "
        f"{percent(example.recall)}, pass it to predict as below, as threshold= in Python, or as "
        "the parameter threshold to a model that MLflow serves. The model keeps its own "
        "threshold, by which it is also monitored; to change that one, train with --costs.",
        Code(
            "outfold predict MODEL NEW_DATA --out predictions.csv "
            f"--threshold {exact(example.threshold)}"
        ),
        _grid(
            "Threshold for a required recall",
            found.for_recall,
            _RECALLS,
            "The highest threshold that reaches each recall. A threshold t minimises the expected "
            "cost when a false negative costs (1 − t) / t times as much as a false positive.",
        ),
        _grid(
            "Threshold for a required precision",
            found.for_precision,
            precisions,
            "The threshold with the most recall that reaches each precision, which makes that "
            "precision slightly optimistic. A precision that is not listed is not reached on "
            f"{MIN_FLAGGED} rows or more.",
        ),
        _trade_off(found),
        _grid(
            "Threshold for each percentage point of recall",
            found.for_recall,
            range(100, 0, -1),
            f"Rows with equal probabilities are flagged together. {FILE} has the finer steps.",
        ),
    ]
    tables, files = {"thresholds": found.table}, {FILE: found.table}
    return Chapter("errors", title, blocks, findings, [verdict], tables=tables, files=files)


def threshold_marks(found: Thresholds, x: str, y: str) -> Points:
    """The model's own threshold and a few others, on a curve of two columns of the table."""
    own = found.current
    others = (found.for_recall(need) for need in _MARKED_RECALLS)
    rows = [own, *(r for r in others if r is not None and abs(r.recall - own.recall) > 0.04)]
    points = pd.DataFrame(rows).drop_duplicates("threshold").dropna(subset=[x, y])
    names = [f"{cut:.2g}" + " (now)" * (cut == found.own) for cut in points["threshold"]]
    return Points(points[x].to_numpy(), points[y].to_numpy(), "thresholds", True, names)


def _grid(
    title: str, choose: Callable[[float], pd.Series | None], needs: Iterable[int], caption: str
) -> Grid:
    def share(row: pd.Series, name: str) -> str:
        return f"{row[name]:.1%} ({100 * row[f'{name}_low']:.1f}–{100 * row[f'{name}_high']:.1f})"

    rows = [
        {
            "required": f"{need}%",
            "threshold": exact(row.threshold),
            "recall": share(row, "recall"),
            "precision": share(row, "precision"),
            "rows flagged": f"{row.flagged:.1%}",
            **({"mean cost": row.cost} if "cost" in row else {}),
        }
        for need in needs
        if (row := choose(need / 100)) is not None
    ]
    return Grid(title, pd.DataFrame(rows), caption)


def _trade_off(found: Thresholds) -> Plot:
    table = found.table[::-1]
    x = table["threshold"].to_numpy()
    marks: list[Mark] = [
        Line(x, values, name, low, high)
        for name in ("recall", "precision")
        for values, low, high in [table[[name, f"{name}_low", f"{name}_high"]].to_numpy().T]
    ]
    marks.append(Line(np.full(2, found.own), np.array([0.0, 1.0]), "threshold now", guide=True))
    caption = "The bands are 95% intervals at each threshold."
    # A rare class's useful thresholds would crowd at zero.
    rare = found.rate < 0.05 and x.min() > 0
    title = "Recall and precision by threshold"
    return Plot(title, "threshold", "recall or precision", marks, caption, rare, y_span=(0, 1))
