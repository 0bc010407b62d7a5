"""Recall and precision at each decision threshold, from out-of-fold probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outfold.core.arrays import Floats, Ints
from outfold.core.stats import Z_95, wilson_interval
from outfold.learn.trained import TrainingResult

_ROUND = [*(step / 10**power for power in (4, 3, 2) for step in (1, 2, 5)), *np.arange(1, 10) / 10]
_RECALL_STEPS = 2_000  # bounds the table: a step is then 0.05 points of recall
MIN_FLAGGED = 10  # fewer rows can reach any precision by luck


@dataclass(frozen=True)
class Thresholds:
    # A row for each threshold, the highest first. A row is flagged if its probability is above it.
    table: pd.DataFrame
    own: float
    # The positive class's weighted share of the rows, and its number of rows.
    rate: float
    positives: int

    @classmethod
    def of(cls, trained: TrainingResult, own: float) -> Self:
        """At every step of recall, at round thresholds, and at the model's `own`."""
        problem, positive = trained.problem, trained.problem.target.positive
        assert positive is not None
        order = np.argsort(-trained.held_out[:, positive], kind="stable")
        rows, chances = trained.scored[order], trained.held_out[order, positive]
        happened, weights = problem.y[rows] == positive, problem.weights[rows]
        hits = weights * happened
        rate = hits.sum() / weights.sum()
        found = np.cumsum(hits)
        steps = np.searchsorted(found, np.linspace(0, 1, _RECALL_STEPS + 1)[1:] * found[-1])
        rounded = [cut for cut in _ROUND if cut >= rate / 5 and chances[-1] <= cut < chances[0]]
        cuts = np.unique([own, *rounded, *_just_below(chances[steps], chances)])[::-1]
        counts = np.searchsorted(-chances, -cuts)
        units = pd.factorize(trained.folds.units[rows])[0]
        flagged, found = _running(weights)[counts], _running(hits)[counts]
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = {
                "threshold": cuts,
                "flagged": flagged / weights.sum(),
                **_share("recall", hits, hits, units, counts, of_all=True),
                **_share("precision", hits, weights, units, counts, of_all=False),
                "false_positive_rate": (flagged - found) / (weights - hits).sum(),
                "flagged_rows": counts,
            }
        if (costs := trained.metric.costs) is not None:
            spared, raised = costs[problem.y[rows]][:, [1 - positive, positive]].T * weights
            columns["cost"] = (spared.sum() + _running(raised - spared)[counts]) / weights.sum()
        return cls(pd.DataFrame(columns), own, float(rate), int(happened.sum()))

    @property
    def current(self) -> pd.Series:
        return self.table[self.table["threshold"] == self.own].iloc[0]

    def for_recall(self, needed: float) -> pd.Series | None:
        """The highest threshold that reaches it, and so the one with the fewest false positives."""
        enough = self.table[self.table["recall"] >= needed - 1e-9]
        return enough.iloc[0] if len(enough) else None

    def for_precision(self, needed: float) -> pd.Series | None:
        """The threshold with the most recall among those that reach it."""
        table = self.table[self.table["flagged_rows"] >= MIN_FLAGGED]
        enough = table[table["precision"] >= needed - 1e-9]
        return enough.loc[enough["recall"].idxmax()] if len(enough) else None


def _just_below(wanted: Floats, descending: Floats) -> Floats:
    """For each probability, a short decimal between it and the next lower one.

    The threshold that is printed is then the very one that was measured.
    """
    wanted = np.unique(wanted[wanted > 0])
    lower = np.append(descending, 0)[np.searchsorted(-descending, -wanted, side="right")]
    middle = (wanted + lower) / 2
    cuts = np.where(middle < wanted, middle, lower)
    for digits in range(15, 0, -1):
        short = middle.round(digits)
        cuts = np.where((lower < short) & (short < wanted), short, cuts)
    return cuts


def _running(values: Floats) -> Floats:
    """The sum of the first 0, 1, 2... values."""
    return np.append(0, np.cumsum(values))


def _share(
    name: str, hits: Floats, weights: Floats, units: Ints, counts: Ints, of_all: bool
) -> dict[str, Floats]:
    """The hits in the first `counts` rows, as a share of the weight of those rows or of all.

    The interval is that of `clustered_share`, for every count at once: the sums of squares and
    products over the units are kept as running sums.
    """
    ends = np.full_like(counts, len(hits)) if of_all else counts
    firsts = np.zeros(len(hits))
    counted = np.flatnonzero(weights > 0)
    firsts[counted[np.unique(units[counted], return_index=True)[1]]] = 1
    h, w = pd.DataFrame({"h": hits, "w": weights}).groupby(units).cumsum().to_numpy().T
    hh, ww = _running(hits * (2 * h - hits))[counts], _running(weights * (2 * w - weights))[ends]
    if of_all:
        hw = _running(hits * np.bincount(units, weights)[units])[counts]
    else:
        hw = _running(hits * w + weights * h - hits * weights)[counts]
    total, groups = _running(weights)[ends], _running(firsts)[ends]
    share = (_running(hits)[counts] / total).clip(0, 1)
    variance = (hh - 2 * share * hw + share**2 * ww) / total**2 * groups / (groups - 1)
    margin = np.where(groups > 1, stdtrit(groups - 1, 0.975) * np.sqrt(variance), np.inf)
    rows = total**2 / _running(weights**2)[ends]
    effective = np.clip(share * (1 - share) * (Z_95 / margin) ** 2, 1, rows)
    measured = (share > 0) & (share < 1) & (margin > 0)
    low, high = wilson_interval(share, np.where(measured, effective, rows))
    return {name: share, f"{name}_low": low.clip(0, 1), f"{name}_high": high.clip(0, 1)}
