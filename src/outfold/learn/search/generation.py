"""Feature generation for one set of training rows: each kind is screened, and then fitted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.stats import sample_positions
from outfold.learn.ensemble import FittedMember, View
from outfold.learn.features.cross_fitting import target_matrix
from outfold.learn.features.encoder import Encoded, TableEncoder
from outfold.learn.features.generated.screening import Screen
from outfold.learn.features.generated.view import KINDS, ROW_KINDS, GeneratedFeatures, Generator
from outfold.learn.models.family import TrainingData
from outfold.learn.models.probe_model import fit_probe_booster
from outfold.learn.models.target_transform import box_cox, box_cox_power

# Enough to show an effect worth a feature, and few enough to screen hundreds in a second.
_SCREENING_ROWS = 20_000
# Each class adds a column to every target encoding, so only the commonest do.
_MAX_TARGETS = 3


class FeatureGeneration:
    def __init__(self, problem: Problem, encoded: Encoded, seed: int) -> None:
        self._problem, self._encoded, self._seed = problem, encoded, seed
        self._by_kind: dict[str, list[tuple[Generator, Floats]]] = {}

    def view(self, kinds: tuple[str, ...]) -> GeneratedFeatures:
        generators = tuple(generator for generator, _ in self._passed(kinds))
        return GeneratedFeatures(generators, self._encoded.categorical)

    def matrix(self, view: GeneratedFeatures) -> Floats:
        """The training rows themselves, whose target encodings are cross-fitted."""
        values = {id(each): v for passed in self._by_kind.values() for each, v in passed}
        return np.hstack([self._encoded.values, *(values[id(each)] for each in view.generators)])

    def _passed(self, kinds: tuple[str, ...]) -> list[tuple[Generator, Floats]]:
        for kind in set(kinds).difference(self._by_kind):
            self._by_kind[kind] = list((KINDS | ROW_KINDS)[kind](self._screen))
        return [each for kind in kinds for each in self._by_kind[kind]]

    @cached_property
    def _screen(self) -> Screen:
        problem, seed = self._problem, self._seed
        y = problem.centred(problem.y)
        if problem.target.type.supports("target_transform"):
            y = box_cox(y, box_cox_power(y))
        targets = target_matrix(replace(problem, y=y))[:, :_MAX_TARGETS]
        rows = sample_positions(len(problem), _SCREENING_ROWS, seed)
        sample = self._encoded.take(rows)
        probe = np.column_stack([_probe(sample.values, each, seed) for each in targets[rows].T])
        # Nothing is derived from a column with a monotone constraint.
        frame = problem.features.drop(columns=list(problem.target.monotone))
        return Screen(frame, targets, rows, probe, seed)


def shared_views(
    views: dict[str, View],
    members: Sequence[FittedMember],
    encoder: TableEncoder,
    row: pd.DataFrame,
) -> tuple[dict[str, View], list[FittedMember]]:
    """A view whose kinds begin another's is that one's first columns, so need not be kept."""
    views, shared = dict(views), list(members)
    for key in sorted(views, key=len):
        wider = next((other for other in views if other.startswith(f"{key} ")), None)
        if wider:
            first = np.arange(views.pop(key).transform(encoder.encode(row)).shape[1])
            shared = [
                replace(m, view=wider, selected=first if m.selected is None else m.selected)
                if m.view == key
                else m
                for m in shared
            ]
    return views, shared


def _probe(x: Floats, y: Floats, seed: int) -> Floats:
    """Centred predictions of the probe model, fitted on each half of the rows for the other."""
    predictions = np.empty(len(y))
    half = np.random.default_rng(seed).permutation(len(y)) % 2 == 0
    for fit in (half, ~half):
        rows = TrainingData(x[fit], y[fit], 0, np.ones(fit.sum()), seed)
        predictions[~fit] = fit_probe_booster(rows).predict(x[~fit])[:, 0]
    return predictions - predictions.mean()
