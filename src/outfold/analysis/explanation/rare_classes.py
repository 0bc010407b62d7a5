"""The check for a rare class that the predicted classes overlook."""

import json

import numpy as np
import pandas as pd

from outfold.analysis.explanation.thresholds import Thresholds
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import percent
from outfold.learn.trained import TrainingResult

# A rare class is overlooked below this recall, given enough rows to measure that on.
_MIN_RECALL, _MIN_ROWS = 0.25, 10


def rare_class_finding(trained: TrainingResult, thresholds: Thresholds | None) -> Finding:
    """The likeliest class is seldom a rare one, however well the probabilities tell it apart."""
    if trained.metric.payoff is not None:
        return Finding("rare_class", "passed", "Classes are decided by your costs or metric.")
    target, y = trained.problem.target, trained.problem.y[trained.scored]
    sizes = np.bincount(y, minlength=target.outputs)
    found = np.bincount(y, trained.held_out.argmax(axis=1) == y, target.outputs)
    rare = (sizes >= _MIN_ROWS) & (2 * target.outputs * sizes < len(y))
    overlooked = [
        label
        for label in np.flatnonzero(rare & (found < _MIN_RECALL * sizes))
        if _ranked_above_chance(trained.held_out[:, label], y == label)
    ]
    if not overlooked:
        message = "No rare class is overlooked that another threshold could find."
        return Finding("rare_class", "passed", message)
    names = [str(target.classes[label]) for label in overlooked]
    hits, total = int(found[overlooked].sum()), int(sizes[overlooked].sum())
    message = (
        f"The prediction column finds {f'only {hits:,}' if hits else 'none'} of the {total:,} rows "
        f"of {listing(names)}, since a rare class is seldom the likeliest. Sort rows by the "
        "probability instead, or "
    )
    row = thresholds.for_recall(0.5) if thresholds and overlooked == [target.positive] else None
    if row is not None:
        ratio = max(round(1 / row.threshold - 1), 2)
        costs = {names[0]: {str(target.classes[1 - overlooked[0]]): ratio}}
        message += (
            f"predict with --threshold {float(row.threshold)}, which flags {percent(row.flagged)} "
            f"of rows for a recall of {percent(row.recall)}. To keep such a rule in the model, "
            "train with "
            f"the cost of a false negative: --costs '{json.dumps(costs, ensure_ascii=False)}'."
        )
    else:
        message += "train with --metric balanced_accuracy or with --costs."
    return Finding("rare_class", "warned", message, (target.name,), (), hits / total, _MIN_RECALL)


def _ranked_above_chance(chances: Floats, members: np.ndarray) -> bool:
    """By a rank-sum test, at two standard errors. If they are not, no threshold can help."""
    ranks = pd.Series(chances).rank(pct=True).to_numpy()
    return bool((ranks[members].mean() - 0.5) * np.sqrt(12 * members.sum()) > 2)
