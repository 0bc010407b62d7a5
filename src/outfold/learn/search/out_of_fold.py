"""Every candidate's out-of-fold predictions, and each choice that is made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.core.problem import Problem
from outfold.core.problem_types.ranking import centre_by_query
from outfold.learn.candidate import Candidate, Recipe
from outfold.learn.ensemble import margins
from outfold.learn.models.linear_model import inverse_link
from outfold.learn.search.decision_threshold import best_payoff, counts_decisions
from outfold.learn.search.fitting import FoldResult, SearchContext
from outfold.learn.search.stacking import stack_weights


@dataclass(frozen=True)
class CandidateResult:
    """A candidate that has been fitted on every fold."""

    candidate: Candidate
    results: tuple[FoldResult, ...]

    @property
    def stages(self) -> int:
        return max(len(result.margins) for result in self.results)

    @property
    def seconds(self) -> float:
        return sum(result.seconds[-1] for result in self.results)

    def count_at(self, stage: int) -> int | None:
        """How many columns a stage keeps, if the candidate selects."""
        counts = self.candidate.counts
        return counts[stage * len(counts) // self.stages] if counts else None


@dataclass(frozen=True)
class Blend:
    stages: Ints
    weights: Floats
    offset: float = 0.0
    payoff: Floats | None = None


def base_margins(problem: Problem, rows: Ints | slice, absolute: bool) -> Floats:
    """The best prediction from these rows that ignores every feature."""
    y, weights = problem.y[rows], problem.weights[rows] + 1e-12
    if problem.target.classes:
        counts = np.maximum(np.bincount(y, weights, problem.target.outputs), 0.5)
        return margins(counts[None, :] / counts.sum())[0]
    if problem.queries is not None:
        return np.zeros(1)
    if absolute:
        return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
    return np.array([np.average(y, weights=weights)])


class OutOfFoldPredictions:
    """Arrays run over the scored rows. Choosing takes row weights, so a resample can redo it."""

    def __init__(
        self,
        context: SearchContext,
        trials: Sequence[CandidateResult],
        metric: Metric,
        fewest_features: bool = False,
        recipe: Recipe | None = None,
    ) -> None:
        self.context, self.trials, self.metric = context, tuple(trials), metric
        self.fewest_features, self.recipe = fewest_features, recipe
        problem = context.problem
        splits = context.splits[: len(trials[0].results)]
        self.scored, self._times = np.unique(
            np.concatenate([t for _, t in splits]), return_counts=True
        )
        self._places = [np.searchsorted(self.scored, test) for _, test in splits]
        self.queries = None if problem.queries is None else problem.queries[self.scored]
        # What the metric is told, and what the fit follows. They differ only for ranking.
        self.truth, self.weights = problem.y[self.scored], problem.weights[self.scored]
        self.y = centre_by_query(self.truth, self.queries)
        self.importance = 1.0 if context.importance is None else context.importance[self.scored]
        self.classes = len(problem.target.classes)
        bases = [base_margins(problem, train, context.absolute) for train, _ in splits]
        self.base = self._gathered([base[None, None, :] for base in bases], 1)[0]
        self.margins = [
            self._gathered([result.margins for result in trial.results], trial.stages) - self.base
            for trial in trials
        ]

    def _gathered(self, by_fold: list[Floats], stages: int) -> Floats:
        """Repeated folds are averaged. A fold with nothing to learn has one stage for all."""
        total = np.zeros((stages, len(self.scored), by_fold[0].shape[2]))
        for places, staged in zip(self._places, by_fold, strict=True):
            total[:, places] += staged[np.minimum(np.arange(stages), len(staged) - 1)]
        return total / self._times[:, None]

    @cached_property
    def losses(self) -> list[Floats]:
        """For each trial, stages x rows."""
        return [
            np.array([self.row_losses(self.base + lift) for lift in staged])
            for staged in self.margins
        ]

    def row_losses(self, total: Floats, rows: Ints | slice = slice(None)) -> Floats:
        losses = self.metric.target.row_losses(self.y[rows], inverse_link(total, self.classes))
        return np.sqrt(losses) if self.context.absolute else losses

    def lift(self, blend: Blend, rows: Ints | slice = slice(None)) -> Floats:
        used = np.flatnonzero(blend.weights)
        parts = (blend.weights[m] * self.margins[m][blend.stages[m], rows] for m in used)
        return sum(parts, np.full(self.base[rows].shape, blend.offset))

    def predict(self, blend: Blend, rows: Ints | slice = slice(None)) -> Floats:
        return inverse_link(self.base[rows] + self.lift(blend, rows), self.classes)

    def alone(self, trial: int, stage: int) -> Blend:
        return Blend(np.full(len(self.trials), stage), np.eye(len(self.trials))[trial])

    def best_alone(self, among: Sequence[int], weights: Floats) -> Blend:
        totals = {trial: self.losses[trial] @ weights for trial in among}
        best = min(totals, key=lambda trial: totals[trial].min())
        return self.alone(best, int(totals[best].argmin()))

    def choose(self, weights: Floats) -> Blend:
        """Each candidate's stage, the weights among them, and how classes are decided."""
        if self.recipe is not None:
            parts = self.recipe.members
            stages = np.array(
                [min(p.stage, t.stages - 1) for p, t in zip(parts, self.trials, strict=True)]
            )
            shares = np.array([part.weight for part in parts])
            return Blend(stages, shares, self.recipe.offset, self.recipe.payoff)
        weights = weights * self.importance
        rows = np.flatnonzero(weights)
        blend = self._sparest(weights) if self.fewest_features else self._stacked(weights, rows)
        if self.metric.is_users or self.context.absolute:
            blend = self._polished(blend, weights[rows], rows)
        return self.with_decisions(blend, weights)

    def with_decisions(self, blend: Blend, weights: Floats) -> Blend:
        if not counts_decisions(self.metric):
            return blend
        return replace(blend, payoff=best_payoff(self.metric, self.y, self.predict(blend), weights))

    def _stacked(self, weights: Floats, rows: Ints) -> Blend:
        stages = np.array([(losses @ weights).argmin() for losses in self.losses])
        margins = np.array(
            [staged[s, rows] for staged, s in zip(self.margins, stages, strict=True)]
        )
        found = stack_weights(margins, self.base[rows], self.y[rows], self.classes, weights[rows])
        return Blend(stages, found)

    def _sparest(self, weights: Floats) -> Blend:
        """The fewest columns whose loss is within one standard error of the best."""
        shares = weights / weights.sum()
        best = self.best_alone(range(len(self.trials)), weights)
        losses = self.losses[best.weights.argmax()][best.stages[0]]
        limit = shares @ losses + np.sqrt(shares @ (losses - shares @ losses) ** 2 / len(shares))
        _, _, trial, stage = min(
            (each.count_at(stage) or np.inf, loss, number, stage)
            for number, each in enumerate(self.trials)
            for stage, loss in enumerate(self.losses[number] @ shares)
            if loss <= limit * (1 + 1e-9)
        )
        return self.alone(trial, stage)

    def _polished(self, blend: Blend, weights: Floats, rows: Ints) -> Blend:
        """Move the weights and an offset to suit a metric that no likelihood stands for."""
        used = np.flatnonzero(blend.weights)
        margins = np.array([self.margins[m][blend.stages[m], rows] for m in used])
        base, y = self.base[rows], self.y[rows]
        unit = 1.0 if self.classes else (y - self.predict(blend, rows)[:, 0]).std()

        def loss(point: Floats) -> float:
            total = base + unit * point[0] + np.tensordot(np.abs(point[1:]), margins, 1)
            return self.metric.loss(y, inverse_link(total, self.classes), weights)

        start = np.append(0, blend.weights[used])
        simplex = np.vstack([start, start + np.diag([0.5, *[0.1] * len(used)])])
        options = {"maxfev": 25 * len(start), "initial_simplex": simplex}
        found = minimize(loss, start, method="Nelder-Mead", options=options).x
        shares = np.zeros(len(self.trials))
        shares[used] = np.abs(found[1:])
        return Blend(blend.stages, shares, float(unit * found[0]))
