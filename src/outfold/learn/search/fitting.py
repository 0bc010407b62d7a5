"""What a worker does: fit one candidate on one fold, with early stopping, or once on all rows.

A fit yields stages: ever more flexible models, such as those of more boosting rounds or epochs.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.process import quiet
from outfold.learn.candidate import Candidate
from outfold.learn.ensemble import FittedMember, View
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.context import SearchContext
from outfold.learn.search.long_tables import scaled_up
from outfold.learn.search.preparation import Preparation
from outfold.learn.search.staged_prediction import StagedPredictor
from outfold.learn.threads import one_thread

# A stage that lowers the held-out loss by less than 0.2% does not count as an improvement.
_IMPROVED = 0.998
# A good model of rare events explains under 1% of their deviance, in small and noisy steps.
_IMPROVED_DEVIANCE = 0.9997
# Held-out rows enough to tell one stage from the next.
_STEADY_ROWS = 1200
# Each stage brings a fit's total time to about this multiple of what it was.
_STAGE_GROWTH = 1.5


class OutOfTime(Exception):
    pass


class NothingGenerated(Exception):
    """No generated feature passed the screen, so the candidate would only repeat another."""


@dataclass(frozen=True)
class FittedStages:
    """A candidate's fitted stages, with the preprocessing that they need."""

    encoder: TableEncoder
    views: dict[str, View]
    members: tuple[FittedMember, ...]


@dataclass(frozen=True)
class FoldJob:
    candidate: Candidate
    fold: int
    # None leaves the number of stages to early stopping.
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
    # The columns that feature selection kept, best first.
    selected: tuple[str, ...]
    fit: FittedStages | None


def fit_fold(context: SearchContext, job: FoldJob) -> FoldResult:
    with contained():
        problem, candidate, test = context.problem, job.candidate, context.splits[job.fold][1]
        preparation = context.prepared(job.fold)
        held_out = context.held_out(job.fold)
        started = time.perf_counter()
        matrix = preparation.matrix(preparation.view_of(candidate), held_out)
        if candidate.generated and job.stages is None and matrix.size == held_out.values.size:
            raise NothingGenerated
        path = preparation.stages(candidate, _seed(context, candidate, job.fold))
        may_stop = job.stages is None and FAMILIES[candidate.family].early_stopping
        y = problem.centred(problem.y[test], test)
        weak = problem.target.deviance is not None
        members, staged, losses, seconds = [], [], [], []
        predictor = StagedPredictor(matrix)
        for member in islice(path, job.stages or candidate.max_stages):
            predictions = problem.centred(predictor.predict(member), test)
            if not np.isfinite(predictions).all():
                raise ArithmeticError("its predictions are not all finite")
            members.append(member)
            staged.append(context.loss.link(predictions))
            seconds.append(time.perf_counter() - started)
            losses.append(problem.weights[test] @ context.loss.per_row(y, predictions))
            next_is_late = _STAGE_GROWTH * seconds[-1] > job.allowance
            if may_stop and (_stop_early(losses, len(test), weak) or next_is_late):
                break
            if seconds[-1] > job.allowance and len(staged) != job.stages:
                raise OutOfTime
        if may_stop and not weak and len(test) >= _STEADY_ROWS:
            # The other folds need not repeat a stage that has overfitted, the dearest of all.
            del staged[max(int(np.argmin(losses)) + 1, len(staged) - 1) :]
        return FoldResult(
            np.array(staged),
            tuple(seconds),
            preparation.selected(candidate.selector) if candidate.selector else (),
            _with_preprocessing(preparation, members) if job.keep_models else None,
        )


def fit_final(
    context: SearchContext, candidate: Candidate, stage: int, repeat: int, threads: int = 1
) -> FittedStages:
    """On all rows. Each `repeat` has a seed of its own."""
    with contained():
        preparation = context.prepared(None)
        seed = _seed(context, candidate, len(context.splits) + repeat)
        candidate = scaled_up(context, candidate, stage)
        *_, member = islice(preparation.stages(candidate, seed, threads), stage + 1)
        return _with_preprocessing(preparation, [member])


def _stop_early(losses: list[Any], held_out: int, weak: bool) -> bool:
    """Early stopping. A few held-out rows mislead, so they are given more patience."""
    patience = 1 if held_out >= _STEADY_ROWS else 2 if held_out >= 100 else 3
    patience, improved = (3, _IMPROVED_DEVIANCE) if weak else (patience, _IMPROVED)
    if len(losses) <= patience + 2:
        return False
    return min(losses[-patience:]) > improved * min(losses[:-patience])


def _with_preprocessing(preparation: Preparation, members: list[FittedMember]) -> FittedStages:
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
