"""Every candidate's out-of-fold predictions, and the model selection that is made from them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import minimize

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.learn.candidate import Candidate, Recipe
from outfold.learn.search.context import SearchContext
from outfold.learn.search.decision_threshold import best_payoff
from outfold.learn.search.fitting import FoldResult
from outfold.learn.search.stacking import stack_weights

ALL = slice(None)


@dataclass(frozen=True)
class CandidateResult:
    """A candidate that has been fitted on every fold."""

    candidate: Candidate
    folds: tuple[FoldResult, ...]

    @property
    def stages(self) -> int:
        return max(len(fold.margins) for fold in self.folds)

    @property
    def seconds(self) -> float:
        return sum(fold.seconds[-1] for fold in self.folds)

    def count_at(self, stage: int) -> int | None:
        """How many columns a stage keeps, if the candidate selects features."""
        counts = self.candidate.counts
        return counts[stage * len(counts) // self.stages] if counts else None


@dataclass(frozen=True)
class Blend:
    """An ensemble of the candidates: each one's stage and weight, and how classes are decided."""

    stages: Ints
    weights: Floats
    offset: float = 0.0
    payoff: Floats | None = None


class OutOfFoldPredictions:
    """Arrays run over the scored rows. `choose` takes their draws, so a resample can redo it."""

    def __init__(
        self,
        context: SearchContext,
        results: Sequence[CandidateResult],
        metric: Metric,
        fewest_features: bool = False,
        recipe: Recipe | None = None,
    ) -> None:
        self.context, self.results, self.metric = context, tuple(results), metric
        self.fewest_features, self.recipe = fewest_features, recipe
        problem, self.loss = context.problem, context.loss
        splits = context.splits[: len(results[0].folds)]
        self.scored, self._times_scored = np.unique(
            np.concatenate([test for _, test in splits]), return_counts=True
        )
        self._places = [np.searchsorted(self.scored, test) for _, test in splits]
        # Models are chosen for the mix of new rows and duplicates, and scored on new rows.
        copies = 0 if context.copy_weights is None else context.copy_weights[self.scored]
        self.is_new = np.broadcast_to(copies == 0, len(self.scored))
        self.weights = problem.weights[self.scored] * self.is_new
        self.mixed_weights = problem.weights[self.scored] * (self.is_new + copies)
        # The candidates that may be chosen.
        self._eligible = np.arange(len(results))
        # The target as the loss takes it.
        self.y = problem.centred(problem.y[self.scored], self.scored)
        self.importance = 1.0 if context.importance is None else context.importance[self.scored]
        # The margins of ignoring every feature, as each row's training folds would have them.
        baselines = [context.baseline(train)[None, None, :] for train, _ in splits]
        self.base = self._gather(baselines, 1)[0]
        # For each candidate, stages x rows x margins, less `base`.
        self.margins = [
            self._gather([fold.margins for fold in result.folds], result.stages) - self.base
            for result in results
        ]

    def _gather(self, by_fold: list[Floats], stages: int) -> Floats:
        """Repeated folds are averaged. A fold with nothing to learn has one stage for all."""
        total = np.zeros((stages, len(self.scored), by_fold[0].shape[2]))
        for places, staged in zip(self._places, by_fold, strict=True):
            total[:, places] += staged[np.minimum(np.arange(stages), len(staged) - 1)]
        return total / self._times_scored[:, None]

    def among(self, eligible: Ints) -> Self:
        """The same predictions, of which only some candidates' may be chosen."""
        narrowed = copy(self)
        narrowed._eligible = self._eligible[eligible]
        return narrowed

    def as_next_batch(self) -> Self:
        """The same predictions, with duplicates scored too."""
        mixed = copy(self)
        mixed.weights = self.mixed_weights
        return mixed

    @cached_property
    def losses(self) -> list[Floats]:
        """For each candidate, stages x rows."""
        return [np.array([self.row_losses(each) for each in staged]) for staged in self.margins]

    def row_losses(self, margins: Floats, rows: Ints | slice = ALL) -> Floats:
        """Of margins that, like `self.margins`, leave out `base`."""
        return self.loss.per_row(self.y[rows], self.loss.inverse_link(self.base[rows] + margins))

    def blended(self, blend: Blend, rows: Ints | slice = ALL) -> Floats:
        """The ensemble's margins, less `base`."""
        used = np.flatnonzero(blend.weights)
        parts = (blend.weights[m] * self.margins[m][blend.stages[m], rows] for m in used)
        return sum(parts, np.full(self.base[rows].shape, blend.offset))

    def predict(self, blend: Blend, rows: Ints | slice = ALL) -> Floats:
        return self.loss.inverse_link(self.base[rows] + self.blended(blend, rows))

    def alone(self, candidate: int, stage: int) -> Blend:
        return Blend(np.full(len(self.results), stage), np.eye(len(self.results))[candidate])

    def best_alone(self, among: Sequence[int], weights: Floats) -> Blend:
        totals = {candidate: self.losses[candidate] @ weights for candidate in among}
        best = min(totals, key=lambda candidate: totals[candidate].min())
        return self.alone(best, int(totals[best].argmin()))

    def choose(self, draws: Floats | float = 1.0) -> Blend:
        """Every choice that is made on the folds."""
        if self.recipe is not None:
            pairs = zip(self.recipe.members, self.results, strict=True)
            stages = np.array([min(member.stage, result.stages - 1) for member, result in pairs])
            shares = np.array([member.weight for member in self.recipe.members])
            return Blend(stages, shares, self.recipe.offset, self.recipe.payoff)
        weights = draws * self.mixed_weights * self.importance
        rows = np.flatnonzero(weights)
        blend = self._one_standard_error(weights) if self.fewest_features else self._stack(weights)
        if self.metric.is_custom or not self.loss.smooth:
            blend = self._tune_to_metric(blend, weights[rows], rows)
        return self.with_threshold(self.balanced(blend, weights), weights)

    def balanced(self, blend: Blend, weights: Floats) -> Blend:
        """With the offset that keeps the total, unless the metric has tuned its own."""
        if self.metric.is_custom or not self.loss.smooth:
            return blend
        margins = self.base + self.blended(replace(blend, offset=0.0))
        return replace(blend, offset=self.loss.balancing_offset(self.y, margins, weights))

    def with_threshold(self, blend: Blend, weights: Floats) -> Blend:
        if self.metric.costs is None and not self.metric.tunes_threshold:
            return blend
        return replace(blend, payoff=best_payoff(self.metric, self.y, self.predict(blend), weights))

    def _stack(self, weights: Floats) -> Blend:
        """Each candidate at its best stage, weighted by stacking."""
        rows = np.flatnonzero(weights)
        stages = np.array([(losses @ weights).argmin() for losses in self.losses])
        members = np.array([self.margins[m][stages[m], rows] for m in self._eligible])
        found = np.zeros(len(self.results))
        found[self._eligible] = stack_weights(
            members, self.base[rows], self.y[rows], weights[rows], self.loss
        )
        return Blend(stages, found)

    def _one_standard_error(self, weights: Floats) -> Blend:
        """The fewest columns whose loss is within one standard error of the best."""
        shares = weights / weights.sum()
        best = self.best_alone(range(len(self.results)), weights)
        losses = self.losses[best.weights.argmax()][best.stages[0]]
        limit = shares @ losses + np.sqrt(shares @ (losses - shares @ losses) ** 2 / len(shares))
        _, _, candidate, stage = min(
            (result.count_at(stage) or np.inf, loss, number, stage)
            for number, result in enumerate(self.results)
            for stage, loss in enumerate(self.losses[number] @ shares)
            if loss <= limit * (1 + 1e-9)
        )
        return self.alone(candidate, stage)

    def _tune_to_metric(self, blend: Blend, weights: Floats, rows: Ints) -> Blend:
        """Nelder-Mead on the weights and an offset, for a metric that has no derivatives."""
        used = np.flatnonzero(blend.weights)
        members = np.array([self.margins[m][blend.stages[m], rows] for m in used])
        base, y = self.base[rows], self.y[rows]
        unit = self.loss.margin_scale(y, self.predict(blend, rows))

        def loss(point: Floats) -> float:
            total = base + unit * point[0] + np.tensordot(np.abs(point[1:]), members, 1)
            return self.metric.loss(y, self.loss.inverse_link(total), weights)

        start = np.append(0, blend.weights[used])
        simplex = np.vstack([start, start + np.diag([0.5, *[0.1] * len(used)])])
        options = {"maxfev": 25 * len(start), "initial_simplex": simplex}
        found = minimize(loss, start, method="Nelder-Mead", options=options).x
        shares = np.zeros(len(self.results))
        shares[used] = np.abs(found[1:])
        return Blend(blend.stages, shares, float(unit * found[0]))
