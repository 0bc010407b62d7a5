"""Cheap trials with the quick model, on a part of the table whose size is bounded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.assessment.solo import solo_shares
from outfold.metrics import row_losses
from outfold.models.quick import quick_predictions
from outfold.problem import Problem, Target
from outfold.resampling.folds import Split

MOST_ROWS = 4_000
MOST_COLUMNS = 40
# A booster grows a tree for each class, so the trials keep to the commonest.
MOST_CLASSES = 8
ROWS_OF_RARE_CLASS = 150


@dataclass(frozen=True)
class Trial:
    """Each row's held-out loss, or NaN where the row was not scored."""

    problem: Problem
    losses: Floats

    def score(self, rows: Ints | None = None) -> float:
        rows = self.scored if rows is None else rows
        mean = np.average(self.losses[rows], weights=self.problem.weights[rows] + 1e-12)
        return as_score(float(mean), self.problem.target)

    @property
    def scored(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.losses))


def as_score(loss: float, target: Target) -> float:
    """Log loss, or RMSE."""
    return loss if target.classes else float(np.sqrt(loss))


def score_name(target: Target) -> str:
    return "log loss" if target.classes else "RMSE"


def figure(score: float) -> str:
    """Three significant digits, with no exponent."""
    return np.format_float_positional(score, precision=3, fractional=False, trim="-")


def run_trial(problem: Problem, splits: Iterable[Split], seed: int) -> Trial:
    classes = problem.target.outputs
    if classes == 1:
        positions, predictions = quick_predictions(problem, splits, seed)
    else:
        # A short boosting run hardly learns a class of little weight, so weights shift odds after.
        even = replace(problem, weights=np.ones(len(problem)))
        positions, predictions = quick_predictions(even, splits, seed)
        totals = np.bincount(problem.y, problem.weights, classes)
        predictions = predictions * (totals + 1e-9) / (np.bincount(problem.y, None, classes) + 1e-9)
        predictions /= predictions.sum(axis=1, keepdims=True)
    losses = np.full(len(problem), np.nan)
    losses[positions] = row_losses(problem.y[positions], predictions, problem.target)
    return Trial(problem, losses)


def narrowed(problem: Problem, most: int = MOST_COLUMNS) -> Problem:
    """The same rows, with only the features that say most alone."""
    if problem.features.shape[1] <= most:
        return problem
    return with_features(problem, solo_shares(problem).index[:most])


def with_features(problem: Problem, names: Iterable[str]) -> Problem:
    return replace(problem, features=problem.features[list(names)])


def eligible_rows(problem: Problem) -> Ints:
    """The rows of the commonest classes; for a number, all rows."""
    if len(problem.target.classes) <= MOST_CLASSES:
        return np.arange(len(problem))
    commonest = np.argsort(-np.bincount(problem.y), kind="stable")[:MOST_CLASSES]
    return np.flatnonzero(np.isin(problem.y, commonest))


def sampled(problem: Problem, seed: int) -> tuple[Ints, Problem]:
    """Random rows and their positions. Rare classes get more than their share, at less weight."""
    rows = eligible_rows(problem)
    if len(rows) <= MOST_ROWS:
        return rows, problem.take(rows)
    chance = np.full(len(rows), MOST_ROWS / len(rows))
    if problem.target.classes:
        y = problem.y[rows]
        chance = np.clip(ROWS_OF_RARE_CLASS / np.bincount(y)[y], chance, 1)
    drawn = np.random.default_rng(seed).random(len(rows)) < chance
    sample = problem.take(rows[drawn])
    weights = sample.weights / chance[drawn]
    return rows[drawn], replace(sample, weights=weights / weights.mean())


def rare_rows(problem: Problem, rows: Ints) -> Ints:
    """Positions, among `rows`, of the classes that a plain sample would hold too few of."""
    if not problem.target.classes:
        return rows[:0]
    y = problem.y[rows]
    return np.flatnonzero((np.bincount(y) * MOST_ROWS < ROWS_OF_RARE_CLASS * len(y))[y])


def whole_units(units: Ints, most: int, seed: int, wanted: Ints | None = None) -> Ints:
    """Positions of about `most` rows, taken a unit at a time so that their likeness survives.

    Up to half of them come from the units that hold `wanted` positions.
    """
    if len(units) <= most:
        return np.arange(len(units))
    rng = np.random.default_rng(seed)
    sizes = np.bincount(units)
    # Large units are thinned, so that enough of them fit.
    taken = np.minimum(sizes, max(most // 40, most // int(np.count_nonzero(sizes))))
    order = rng.permutation(len(sizes))
    if wanted is not None:
        holds = np.isin(order, units[wanted])
        early = holds & (np.cumsum(taken[order] * holds) <= most / 2)
        order = np.concatenate([order[early], order[~early]])
    chosen = order[np.cumsum(taken[order]) <= most]
    chance = np.zeros(len(sizes))
    chance[chosen] = taken[chosen] / np.maximum(sizes[chosen], 1)
    chance = chance[units]
    if wanted is not None:
        # They are spared the thinning, as far as they fit.
        inside = wanted[chance[wanted] > 0]
        chance[inside] = np.maximum(chance[inside], most / 10 / max(len(inside), 1))
    return np.flatnonzero(rng.random(len(units)) < chance)


def splits_within(splits: Iterable[Split], positions: Ints, rows: int) -> list[Split]:
    """The splits of a table of `rows` rows, as they fall on a sample of it."""
    place = np.full(rows, -1, dtype=np.int32)
    place[positions] = np.arange(len(positions))
    moved = ((place[train], place[test]) for train, test in splits)
    kept = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in kept if len(train) >= 2 and len(test)]
