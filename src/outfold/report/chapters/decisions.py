"""How probabilities become the `prediction` column, and what another threshold would give."""

import json

import numpy as np
import pandas as pd

from outfold.analysis.explanation.curves import at_thresholds
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter, Grid
from outfold.report.wording import percent

_ROUND = [*(step / 10**power for power in (4, 3, 2) for step in (1, 2, 5)), *np.arange(1, 10) / 10]
# A rare class is overlooked if it is found less often than this.
_MIN_RECALL = 0.25
_MIN_ROWS = 10


def decision_chapter(trained: TrainingResult) -> Chapter:
    target = trained.problem.target
    threshold = threshold_of(trained.metric.payoff, target)
    if target.positive is None or threshold is None:
        return Chapter("errors", "Rare classes", findings=[_rare_class(trained, None)])
    name, rows = str(target.classes[target.positive]), trained.scored
    happened = trained.problem.y[rows] == target.positive
    weights, chances = trained.problem.weights[rows], trained.held_out[:, target.positive]
    rate = np.average(happened, weights=weights)
    cuts = np.unique([threshold, *(cut for cut in _ROUND if cut >= rate / 5)])[::-1]
    table = at_thresholds(chances, happened, weights, cuts)
    own = table[table["threshold"] == threshold].iloc[0]
    table = table[(table["threshold"] == threshold) | table["flagged"].between(0, 1, "neither")]
    outcome = "no held-out row reaches"
    if own["flagged"]:
        outcome = (
            f"finds {percent(own['recall'])} of them and is right {percent(own['precision'])} "
            "of the time"
        )
    verdict = (
        f"The positive class is {name!r} ({percent(rate)} of rows). It is predicted above a "
        f"probability of {threshold:.3g}, which {outcome}."
    )
    return Chapter(
        "errors",
        "Choosing a threshold",
        [_grid(table, threshold, name, int(happened.sum()))],
        [_rare_class(trained, table)],
        [verdict],
        tables={"thresholds": table.reset_index(drop=True)},
    )


def _grid(table: pd.DataFrame, threshold: float, name: str, count: int) -> Grid:
    cuts = table["threshold"]
    shown = {
        "threshold": [f"{cut:.3g}" + " (now)" * (cut == threshold) for cut in cuts],
        "rows flagged": table["flagged"].map(percent),
        "found (recall)": table["recall"].map(percent),
        "right (precision)": table["precision"].map(percent),
        "cost ratio": ((1 - cuts) / cuts).round(1),
    }
    caption = (
        f"From held-out rows, {count:,} of them {name!r}. A threshold is best when a miss costs as "
        "much as its cost ratio in false alarms. Give it to predict, or train with those costs to "
        "keep it in the model. Neither changes the probabilities."
    )
    return Grid(f"Flagging {name!r} above each probability", pd.DataFrame(shown), caption)


def _rare_class(trained: TrainingResult, thresholds: pd.DataFrame | None) -> Finding:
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
        if _told_apart(trained.held_out[:, label], y == label)
    ]
    if not overlooked:
        return Finding(
            "rare_class", "passed", "The predictions overlook no rare class that could be found."
        )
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


def _told_apart(chances: Floats, members: np.ndarray) -> bool:
    """Whether the members' mean rank is above chance. If it is not, no threshold can help."""
    ranks = pd.Series(chances).rank(pct=True).to_numpy()
    return bool((ranks[members].mean() - 0.5) * np.sqrt(12 * members.sum()) > 2)
