"""Precision and recall at other decision thresholds, and the check for a missed rare class."""

import json

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import percent
from outfold.learn.trained import TrainingResult

_ROUND = [*(step / 10**power for power in (4, 3, 2) for step in (1, 2, 5)), *np.arange(1, 10) / 10]
# A rare class is overlooked below this recall, given enough rows to measure that on.
_MIN_RECALL, _MIN_ROWS = 0.25, 10


def threshold_table(trained: TrainingResult, own: float) -> tuple[pd.DataFrame, float, int]:
    """Shares at the model's threshold and at round ones; the positive class's rate and rows."""
    problem, positive = trained.problem, trained.problem.target.positive
    happened, weights = problem.y[trained.scored] == positive, problem.weights[trained.scored]
    rate, members = np.average(happened, weights=weights), weights * happened
    cuts = np.unique([own, *(cut for cut in _ROUND if cut >= rate / 5)])[::-1]
    above = (trained.held_out[:, positive] > cut for cut in cuts)
    flagged, hits = np.array([(weights[rows].sum(), members[rows].sum()) for rows in above]).T
    with np.errstate(invalid="ignore"):
        shares = {"recall": hits / members.sum(), "precision": hits / flagged}
    table = pd.DataFrame({"threshold": cuts, "flagged": flagged / weights.sum(), **shares})
    useful = (cuts == own) | table["flagged"].between(0, 1, "neither")
    return table[useful].reset_index(drop=True), rate, int(happened.sum())


def rare_class_finding(trained: TrainingResult, thresholds: pd.DataFrame | None) -> Finding:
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
        message = "The predictions overlook no rare class that could be found."
        return Finding("rare_class", "passed", message)
    names = [str(target.classes[label]) for label in overlooked]
    hits, total = int(found[overlooked].sum()), int(sizes[overlooked].sum())
    message = (
        f"The prediction column finds {f'only {hits:,}' if hits else 'none'} of the {total:,} rows "
        f"of {listing(names)}, since a rare class is seldom the likeliest. Sort rows by the "
        "probability instead, or "
    )
    if thresholds is not None and overlooked == [target.positive]:
        # The highest threshold that finds half of them, or else the one that finds the most.
        row = thresholds.iloc[int(thresholds["recall"].clip(upper=0.5).argmax())]
        costs = {names[0]: {str(target.classes[1 - overlooked[0]]): round(1 / row.threshold - 1)}}
        message += (
            f"predict with --threshold {row.threshold:.3g}, which flags {percent(row.flagged)} of "
            f"rows and finds {percent(row.recall)}. To keep such a rule in the model, train with "
            f"the cost of a miss: --costs '{json.dumps(costs, ensure_ascii=False)}'."
        )
    else:
        message += "train with --metric balanced_accuracy or with --costs."
    return Finding("rare_class", "warned", message, (target.name,), (), hits / total, _MIN_RECALL)


def _ranked_above_chance(chances: Floats, members: np.ndarray) -> bool:
    """By a rank-sum test, at two standard errors. If they are not, no threshold can help."""
    ranks = pd.Series(chances).rank(pct=True).to_numpy()
    return bool((ranks[members].mean() - 0.5) * np.sqrt(12 * members.sum()) > 2)
