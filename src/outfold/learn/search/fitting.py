"""What a worker does: one candidate on one fold, or one final fit on all rows."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from outfold.analysis.diagnostics.screening import training_weights
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.problem_types.ranking import centre_by_query
from outfold.core.process import quiet
from outfold.core.settings.diagnostics import Treatment
from outfold.learn.candidate import Candidate
from outfold.learn.ensemble import FittedMember, margins
from outfold.learn.features.dense import DenseTransform
from outfold.learn.features.encoder import Encoded, TableEncoder
from outfold.learn.models.registry import FAMILIES
from outfold.learn.pool import one_thread
from outfold.learn.resampling.folds import Split
from outfold.learn.search.preparation import Preparation

_CACHED_CELLS = 20_000_000


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class SearchContext:
    """All that the jobs of one search share."""

    problem: Problem
    # The first is the pilot: it sets how many stages the others fit.
    splits: tuple[Split, ...]
    seed: int
    absolute: bool = False
    outliers: Treatment = "flag"
    importance: Floats | None = None
    _prepared: dict[int | None, Preparation] = field(default_factory=dict, init=False, repr=False)
    _held_out: dict[int, Encoded] = field(default_factory=dict, init=False, repr=False)

    def prepared(self, fold: int | None) -> Preparation:
        """A fold's training rows or, with None, all rows."""
        if fold not in self._prepared:
            if self.problem.features.size * len(self._prepared) > _CACHED_CELLS:
                self._prepared.clear()
                self._held_out.clear()
            self._prepared[fold] = self._prepare(None if fold is None else self.splits[fold][0])
        return self._prepared[fold]

    def held_out(self, fold: int) -> Encoded:
        if fold not in self._held_out:
            rows = self.problem.features.take(self.splits[fold][1])
            self._held_out[fold] = self.prepared(fold).encoder.encode(rows)
        return self._held_out[fold]

    def _prepare(self, train: Ints | None) -> Preparation:
        problem = self.problem if train is None else self.problem.take(train)
        importance = self.importance
        if importance is not None and train is not None:
            importance = importance[train]
        if self.outliers != "flag":
            weights = training_weights(problem, self.outliers, self.seed)
            kept = np.flatnonzero(weights)
            problem = replace(problem, weights=weights).take(kept)
            importance = None if importance is None else importance[kept]
        return Preparation(problem, self.seed, importance)


@dataclass(frozen=True)
class FittedStages:
    """Members with the preparation that they need."""

    encoder: TableEncoder
    views: dict[str, DenseTransform]
    members: tuple[FittedMember, ...]


@dataclass(frozen=True)
class FoldJob:
    candidate: Candidate
    fold: int
    # None lets the held-out rows say when further stages are not worth fitting.
    stages: int | None = None
    keep_models: bool = False
    # No stage is begun that would end after this many seconds.
    allowance: float = np.inf


@dataclass(frozen=True)
class FoldResult:
    # Stages x held-out rows x margins.
    margins: Floats
    # The time taken up to each stage.
    seconds: tuple[float, ...]
    ranking: tuple[str, ...]
    fit: FittedStages | None


def fit_fold(context: SearchContext, job: FoldJob) -> FoldResult:
    with contained():
        candidate, test = job.candidate, context.splits[job.fold][1]
        preparation = context.prepared(job.fold)
        held_out = context.held_out(job.fold)
        started = time.perf_counter()
        matrix = preparation.matrix(preparation.view_of(candidate), held_out)
        path = preparation.stages(candidate, _seed(context, candidate, job.fold), context.absolute)
        pilots = job.stages is None and FAMILIES[candidate.family].early_stopping
        problem = context.problem
        queries = None if problem.queries is None else problem.queries[test]
        y = centre_by_query(problem.y[test], queries)
        members, staged, losses, seconds = [], [], [], []
        for member in islice(path, job.stages or candidate.max_stages):
            predictions = centre_by_query(member.predict(matrix), queries)
            if not np.isfinite(predictions).all():
                raise ArithmeticError("its predictions are not all finite")
            members.append(member)
            staged.append(margins(predictions))
            seconds.append(time.perf_counter() - started)
            errors = problem.target.row_losses(y, predictions)
            losses.append(problem.weights[test] @ errors ** (0.5 if context.absolute else 1))
            if pilots and (_levelled_off(losses, len(test)) or 1.5 * seconds[-1] > job.allowance):
                break
            if seconds[-1] > job.allowance and len(staged) != job.stages:
                raise OutOfTime
        return FoldResult(
            np.array(staged),
            tuple(seconds),
            preparation.ranking(candidate.selector) if candidate.selector else (),
            _fit_of(preparation, members) if job.keep_models else None,
        )


def fit_final(
    context: SearchContext, candidate: Candidate, stage: int, copy: int, threads: int = 1
) -> FittedStages:
    with contained():
        preparation = context.prepared(None)
        seed = _seed(context, candidate, len(context.splits) + copy)
        *_, member = islice(
            preparation.stages(candidate, seed, context.absolute, threads), stage + 1
        )
        return _fit_of(preparation, [member])


def _levelled_off(losses: list[Any], held_out: int) -> bool:
    """Few held-out rows mislead, so they must go without a real gain for longer."""
    patience = 1 if held_out >= 1200 else 2 if held_out >= 100 else 3
    return len(losses) > patience + 2 and min(losses[-patience:]) > 0.998 * min(losses[:-patience])


def _fit_of(preparation: Preparation, members: list[FittedMember]) -> FittedStages:
    view = members[0].view
    views = {} if view is None else {view: preparation.views[view]}
    return FittedStages(preparation.encoder, views, tuple(members))


def _seed(context: SearchContext, candidate: Candidate, number: int) -> int:
    return zlib.crc32(f"{context.seed} {candidate.name} {number}".encode()) >> 1


@contextmanager
def contained() -> Iterator[None]:
    # A solver that has not converged is judged like any other, by its held-out loss.
    with one_thread(), quiet(), np.errstate(all="ignore"):
        yield
