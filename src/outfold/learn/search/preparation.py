"""Preprocessing inside the fold: encoding, imputation, scaling and feature selection.

Each is fitted once on a set of training rows, for every candidate that is fitted on them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.problem_types.base import Loss
from outfold.core.problem_types.ranking import centre_by_query
from outfold.learn.candidate import Candidate
from outfold.learn.ensemble import FittedMember, View
from outfold.learn.features.dense import DenseTransform, LazyMatrix, fit_dense
from outfold.learn.features.encoder import Encoded, fit_encoder
from outfold.learn.features.generated.view import GeneratedFeatures
from outfold.learn.models.family import FittedModel, ModelFamily, TrainingData
from outfold.learn.models.linear_model import ConstantModel
from outfold.learn.models.own.fitted import FrameView, OwnFit, plain_coding
from outfold.learn.models.registry import FAMILIES
from outfold.learn.models.target_transform import (
    NumberCoding,
    box_cox_power,
    coded_rows,
    family_loss,
)
from outfold.learn.monotone import column_signs
from outfold.learn.search.balance import TotalBalance
from outfold.learn.search.generation import FeatureGeneration
from outfold.learn.selection.registry import SELECTORS

# A longer table is sampled for the families that take a dense matrix, which bounds their memory.
_MAX_DENSE_CELLS = 30_000_000
# Samples of these sizes settle the scaling, the selection and the smearing estimate.
_SCALING_CELLS, _SELECTION_ROWS, _SMEAR_ROWS = 2_000_000, 50_000, 500


class Preparation:
    """It is given training rows only, so nothing that it fits can depend on held-out ones."""

    def __init__(
        self,
        problem: Problem,
        seed: int,
        loss: Loss,
        importance: Floats | None = None,
        true_weights: Floats | None = None,
    ) -> None:
        """`true_weights` are the rows' own, if the problem's have been lowered for outliers."""
        self._true_weights = true_weights
        self.problem, self.seed, self.loss, self.importance = problem, seed, loss, importance
        self.encoder, self.encoded = fit_encoder(
            problem.features, seed, problem, problem.target.monotone
        )
        self.views: dict[str, View] = {}
        self._generation = FeatureGeneration(problem, self.encoded, seed)
        self._selected: dict[str, tuple[str, ...]] = {}
        self._order = np.random.default_rng(seed).permutation(len(problem))

    def view_of(self, candidate: Candidate) -> str | None:
        view = FAMILIES[candidate.family].view
        if view == "frame":
            self.views[view] = FrameView()
            return view
        if view != "trees":
            return self._dense_view(view == "unskewed" or candidate.transformed, candidate.imputer)
        if key := " ".join(candidate.generated):
            self.views[key] = self._generation.view(candidate.generated)
        return key or None

    def matrix(self, view: str | None, encoded: Encoded) -> Floats:
        return encoded.values if view is None else self.views[view].transform(encoded)

    def selected(self, selector: str) -> tuple[str, ...]:
        """The user's columns that the selector keeps, best first."""
        if selector not in self._selected:
            view = self._dense_view(False, "simple")
            sources, sample = self._sources(view), self._sample(view, _SELECTION_ROWS)
            x = self._training_matrix(view, sample)
            y = self.problem.centred(self.problem.y)[sample]
            best = SELECTORS[selector](x, y, self.problem.target, self.seed) if sources else ()
            self._selected[selector] = tuple(dict.fromkeys(sources[column] for column in best))
        return self._selected[selector]

    def stages(self, candidate: Candidate, seed: int, threads: int = 1) -> Iterator[FittedMember]:
        """The candidate's models, from the simplest on. Each is fitted only when asked for."""
        family, view = FAMILIES[candidate.family], self.view_of(candidate)
        if family.view == "frame":
            coding = plain_coding(self.problem.y, self.problem.weights, self.problem.target)
            for fit in family.fit(self.problem, seed, threads, **candidate.parameters):
                yield FittedMember(view, None, cast(OwnFit, fit).columns, coding, fit)
            return
        x, sample = self._training_rows(candidate, view)
        y, weights = self.problem.y[sample], self.problem.weights[sample]
        centred = self.problem.centred(y, sample)
        true_weights = weights if self._true_weights is None else self._true_weights[sample]
        if candidate.reweighted and self.importance is not None:
            weights, true_weights = (w * self.importance[sample] for w in (weights, true_weights))
        biased = family.biased or self._true_weights is not None
        balance = TotalBalance(self.problem.target, self.loss, y, true_weights, biased)
        transformed = candidate.transformed and self.problem.target.type.supports(
            "target_transform"
        )
        coding, rows = coded_rows(
            x,
            centred,
            weights,
            self.problem.target,
            box_cox_power(centred) if transformed else 1.0,
            family.log_link,
        )
        time = self.problem.time if self.problem.time in self.encoder.sources else None
        rows = replace(
            rows,
            seed=seed,
            categorical=(self.views[view] if view else self.encoded).categorical,
            loss=family_loss(coding, self.loss),
            threads=threads,
            queries=self.problem.queries_of(sample),
            relevance=y,
            time=self.encoder.sources.index(time) if time and not view else None,
            signs=column_signs(self.problem.target, self._sources(view)),
        )
        for selected, columns in self._selections(candidate, view):
            kept = rows if selected is None else rows.narrowed(selected)
            for fitted in _fit(family, kept, candidate):
                rescaled = (
                    _rescaled(coding, kept, fitted) if isinstance(coding, NumberCoding) else coding
                )
                balanced = balance.applied(rescaled, fitted, kept.x)
                yield FittedMember(view, selected, columns, balanced, fitted)

    def _selections(
        self, candidate: Candidate, view: str | None
    ) -> Iterator[tuple[Ints | None, tuple[str, ...]]]:
        if candidate.selector is None:
            yield None, tuple(self.problem.features)
            return
        sources = self._sources(view)
        for count in candidate.counts:
            columns = self.selected(candidate.selector)[:count]
            yield np.flatnonzero(np.isin(sources, columns)), columns

    def _dense_view(self, unskewed: bool, imputer: str) -> str:
        key = f"{'unskewed' if unskewed else 'dense'} {imputer}"
        if key not in self.views:
            most = max(2000, _SCALING_CELLS // max(self.encoded.values.shape[1], 1))
            encoded = self.encoded.take(self._sample(None, most))
            self.views[key] = fit_dense(self.encoder, encoded, unskewed, imputer, self.seed)
        return key

    def _sources(self, view: str | None) -> tuple[str, ...]:
        """The user's column behind each of the view's, less any generated ones."""
        found = self.views.get(view or "")
        return found.sources if isinstance(found, DenseTransform) else self.encoder.sources

    def _sample(self, view: str | None, max_rows: int) -> Ints | slice:
        if isinstance(self.views.get(view or ""), DenseTransform):
            max_rows = min(max_rows, _MAX_DENSE_CELLS // max(len(self._sources(view)), 1))
        return slice(None) if len(self.problem) <= max_rows else np.sort(self._order[:max_rows])

    def _training_rows(self, candidate: Candidate, view: str | None) -> tuple[Floats, Ints | slice]:
        family, found = FAMILIES[candidate.family], self.views.get(view or "")
        sample = self._sample(view, family.max_rows)
        by_blocks = family.reads_blocks and not candidate.selector
        if by_blocks and isinstance(found, DenseTransform) and not isinstance(sample, slice):
            return cast(Floats, LazyMatrix(found, self.encoded)), slice(None)
        return self._training_matrix(view, sample), sample

    def _training_matrix(self, view: str | None, sample: Ints | slice) -> Floats:
        if isinstance(found := self.views.get(view or ""), GeneratedFeatures):
            return self._generation.matrix(found)[sample]
        return self.matrix(view, self.encoded.take(sample))


def _rescaled(coding: NumberCoding, rows: TrainingData, fitted: FittedModel) -> NumberCoding:
    """What the way back to the user's scale has to learn from the fit."""
    every = 1 + len(rows.y) // _SMEAR_ROWS
    if rows.queries is not None:
        # A ranker's scores have no scale of their own, and the stack needs one.
        some = np.isin(rows.queries, np.unique(rows.queries)[::every])
        scores = centre_by_query(fitted.predict(rows.x[some])[:, 0], rows.queries[some])
        slope = max(scores @ rows.y[some], 0) / (scores @ scores + 1e-12)
        return replace(coding, spread=coding.spread * slope)
    # Undoing a power without the smear gives the median, which absolute error wants.
    if coding.power == 1 or rows.loss.name == "absolute_error":
        return coding
    return coding.smeared(rows.y[::every] - fitted.predict(rows.x[::every])[:, 0])


def _fit(family: ModelFamily, rows: TrainingData, candidate: Candidate) -> Iterator[FittedModel]:
    if np.ptp(rows.y) == 0 or not rows.x.shape[1]:
        return iter([ConstantModel(rows.constant)])
    return family.fit(rows, **candidate.parameters)
