"""Cross-validation of the planned candidates, in order, on all workers.

Each is first fitted on a pilot fold. Racing drops one that adds nothing to the earlier ones, after
that fold or the next.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from outfold.core.errors import InputError
from outfold.core.metrics import Metric
from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES
from outfold.learn.pool import Pool
from outfold.learn.search.budget import TimeBudget
from outfold.learn.search.context import SearchContext
from outfold.learn.search.fitting import FoldJob, FoldResult, NothingGenerated, OutOfTime, fit_fold
from outfold.learn.search.out_of_fold import CandidateResult, OutOfFoldPredictions
from outfold.learn.search.racing import RACED_FOLDS, Race

Progress = Callable[[str], None]
Reason = Literal["hopeless", "no generated features", "out of time", "failed"]

# The first folds keep their models, for what must be measured on held-out rows.
_KEPT_MODEL_ROWS = 500


@dataclass(frozen=True)
class SkippedCandidate:
    candidate: str
    reason: Reason
    detail: str = ""


@dataclass
class _Entry:
    candidate: Candidate
    stages: int | None
    results: dict[int, FoldResult] = field(default_factory=dict)
    started: set[int] = field(default_factory=set)
    retried: bool = False
    # After how many of the first folds it has been judged worth going on with.
    passed: int = 0
    skipped: SkippedCandidate | None = None

    def skip(self, reason: Reason, detail: str = "") -> None:
        self.skipped = self.skipped or SkippedCandidate(self.candidate.name, reason, detail)


class Scheduler:
    """Each decision reads only earlier candidates' folds, so the order of arrival is no matter."""

    def __init__(
        self,
        context: SearchContext,
        handle: Any,
        metric: Metric,
        pool: Pool,
        budget: TimeBudget | None,
        race: Race | None,
    ) -> None:
        self.context, self.handle, self.metric, self.pool = context, handle, metric, pool
        self.budget, self.race = budget, race
        self.entries: list[_Entry] = []
        self.running: dict[Future, tuple[_Entry, int]] = {}
        held_out = np.cumsum([len(test) for _, test in context.splits])
        self.kept_folds = (
            int(np.searchsorted(held_out, min(_KEPT_MODEL_ROWS, len(context.problem)))) + 1
        )

    def run(
        self, candidates: Sequence[Candidate], stages: Mapping[str, int], progress: Progress
    ) -> tuple[list[CandidateResult], list[SkippedCandidate]]:
        """`stages` fixes how many a candidate fits, in place of early stopping."""
        self.entries = [_Entry(each, stages.get(each.name)) for each in candidates]
        while True:
            while len(self.running) < self.pool.size and self._start_next():
                pass
            if not self.running:
                return self._results(), [e.skipped for e in self.entries if e.skipped]
            for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                entry = self._collect(future)
                if self._is_complete(entry):
                    progress(entry.candidate.name)
                    if self.budget:
                        self.budget.reserve_for(
                            OutOfFoldPredictions(self.context, self._results(), self.metric)
                        )
            self._judge()

    def _is_complete(self, entry: _Entry) -> bool:
        return not entry.skipped and len(entry.results) == len(self.context.splits)

    def _results(self) -> list[CandidateResult]:
        return [
            CandidateResult(
                entry.candidate, tuple(entry.results[fold] for fold in sorted(entry.results))
            )
            for entry in self.entries
            if self._is_complete(entry)
        ]

    def _start_next(self) -> bool:
        for entry in self.entries:
            raced = RACED_FOLDS if self.race else 1
            count = len(self.context.splits)
            folds = range(count if entry.passed >= raced else min(entry.passed + 1, count))
            fold = next((fold for fold in folds if fold not in entry.started), None)
            if entry.skipped or fold is None:
                continue
            allowance = self._allowance(entry, fold)
            if allowance <= 0:
                entry.skip("out of time")
                self._judge()
                continue
            job = FoldJob(entry.candidate, fold, entry.stages, fold < self.kept_folds, allowance)
            self.running[self.pool.submit(fit_fold, self.handle, job)] = entry, fold
            entry.started.add(fold)
            return True
        return False

    def _allowance(self, entry: _Entry, fold: int) -> float:
        # The first candidate that works always finishes, so that there is a model.
        if self.budget is None or entry is next(e for e in self.entries if not e.skipped):
            return np.inf
        if fold:
            return self.budget.left
        if not self.budget.is_promising(entry.candidate):
            return 0
        pending = [
            other.results[0].seconds[-1] * (len(self.context.splits) + 1 - len(other.results))
            if 0 in other.results
            else self.budget.expected(other.candidate) * (len(self.context.splits) + 1)
            for other in self.entries
            if other.started and not other.skipped and not self._is_complete(other)
        ]
        allowance = self.budget.allowance(entry.candidate, pending)
        return allowance if allowance > self.budget.expected(entry.candidate) else 0

    def _collect(self, future: Future) -> _Entry:
        entry, fold = self.running.pop(future)
        error = future.exception()
        if error is None:
            entry.results[fold] = result = future.result()
            fault = FAMILIES[entry.candidate.family].fault
            if fault and not fold and (detail := fault(result.fit.members[-1].fitted)):
                entry.skip("failed", detail)
        elif isinstance(error, OutOfTime):
            entry.skip("out of time")
        elif isinstance(error, NothingGenerated):
            entry.skip("no generated features")
        elif isinstance(error, BrokenExecutor) and not entry.retried:
            # One worker's death fails every job in flight, the blameless too.
            entry.retried = all(other is not entry for other, _ in self.running.values())
            entry.started.remove(fold)
        elif isinstance(error, BrokenExecutor | MemoryError):
            entry.skip("failed", "it ran out of memory, or its process was ended")
        elif isinstance(error, InputError):
            entry.skip("failed", str(error))
        else:
            entry.skip("failed", f"{type(error).__name__}: {error}")
        return entry

    def _judge(self) -> None:
        for folds in range(1, min(RACED_FOLDS, len(self.context.splits)) + 1):
            self._judge_after(folds)

    def _judge_after(self, folds: int) -> None:
        earlier: list[CandidateResult] = []
        for entry in self.entries:
            # One that a later fold has dropped still counts here, as it would have a moment before.
            if entry.skipped and (entry.skipped.reason != "hopeless" or entry.passed < folds):
                continue
            if entry.passed < folds - 1 or folds - 1 not in entry.results:
                return
            if not FAMILIES[entry.candidate.family].races:
                entry.passed = max(entry.passed, folds)
                continue
            so_far = CandidateResult(entry.candidate, tuple(entry.results[f] for f in range(folds)))
            if entry.passed < folds:
                last = folds == len(self.context.splits)
                if self.race and not last and self.race.is_hopeless(so_far, earlier):
                    entry.skip("hopeless")
                    continue
                if folds == 1 and FAMILIES[entry.candidate.family].early_stopping:
                    entry.stages = so_far.stages
                entry.passed = folds
            earlier.append(so_far)
