"""Cross-validate the probe model, a small booster, on a sample of bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.single_feature_score import single_feature_scores
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem, Target
from outfold.data.structure.groups import sample_groups
from outfold.learn.models.probe_model import probe_predictions
from outfold.learn.resampling.folds import Split

MAX_ROWS, MAX_COLUMNS = 4_000, 40  # enough to show a large gap, in a fraction of a second
MAX_CLASSES = 8  # a booster grows a tree for each class, so only the commonest take part
ROWS_OF_RARE_CLASS = 150  # a class with fewer in the sample is oversampled, to be learnt at all


@dataclass(frozen=True)
class ProbeLosses:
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
    return target.type.loss.as_score(loss)


def score_name(target: Target) -> str:
    return target.type.loss.label


def probe_losses(problem: Problem, splits: Iterable[Split], seed: int) -> ProbeLosses:
    classes = problem.target.outputs
    if classes == 1:
        positions, predictions = probe_predictions(problem, splits, seed)
    else:
        # A short boosting run hardly learns a class of little weight, so reweight the odds instead.
        even = replace(problem, weights=np.ones(len(problem)))
        positions, predictions = probe_predictions(even, splits, seed)
        totals = np.bincount(problem.y, problem.weights, classes)
        predictions = predictions * (totals + 1e-9) / (np.bincount(problem.y, None, classes) + 1e-9)
        predictions /= predictions.sum(axis=1, keepdims=True)
    losses = np.full(len(problem), np.nan)
    losses[positions] = problem.target.row_losses(problem.y[positions], predictions)
    return ProbeLosses(problem, losses)


def with_strongest_features(problem: Problem) -> Problem:
    """The same rows, with only the features that predict best alone."""
    if problem.features.shape[1] <= MAX_COLUMNS:
        return problem
    return with_features(problem, single_feature_scores(problem).index[:MAX_COLUMNS])


def with_features(problem: Problem, names: Iterable[str]) -> Problem:
    return replace(problem, features=problem.features[list(names)])


def eligible_rows(problem: Problem) -> Ints:
    """The rows of the commonest classes; for a number, all rows."""
    if len(problem.target.classes) <= MAX_CLASSES:
        return np.arange(len(problem))
    commonest = np.argsort(-np.bincount(problem.y), kind="stable")[:MAX_CLASSES]
    return np.flatnonzero(np.isin(problem.y, commonest))


def stratified_sample(problem: Problem, seed: int) -> tuple[Ints, Problem]:
    """Random rows and their positions. Rare classes get more than their share, at less weight."""
    rows = eligible_rows(problem)
    if len(rows) <= MAX_ROWS:
        return rows, problem.take(rows)
    chance = np.full(len(rows), MAX_ROWS / len(rows))
    if problem.target.classes:
        y = problem.y[rows]
        chance = np.clip(ROWS_OF_RARE_CLASS / np.bincount(y)[y], chance, 1)
    drawn = np.random.default_rng(seed).random(len(rows)) < chance
    sample = problem.take(rows[drawn])
    weights = sample.weights / chance[drawn]
    return rows[drawn], replace(sample, weights=weights / weights.mean())


def sample_by_group(problem: Problem, rows: Ints, groups: Ints, seed: int) -> Ints:
    """Whole groups of `rows`, preferring those that hold a rare class."""
    rare = None
    if problem.target.classes:
        y = problem.y[rows]
        rare = np.flatnonzero((np.bincount(y) * MAX_ROWS < ROWS_OF_RARE_CLASS * len(y))[y])
    return rows[sample_groups(groups, MAX_ROWS, seed, rare)]


def splits_within(splits: Iterable[Split], positions: Ints, rows: int) -> list[Split]:
    """The splits of a table of `rows` rows, as they fall on a sample of it."""
    place = np.full(rows, -1, dtype=np.int32)
    place[positions] = np.arange(len(positions))
    moved = ((place[train], place[test]) for train, test in splits)
    kept = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in kept if len(train) >= 2 and len(test)]
