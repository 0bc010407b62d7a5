"""Scoring a long table on workers. Reading and the checks stay here, and see every row in order.

A worker gets the model once and then slices of the columns that it reads, and opens no file.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import pandas as pd

from outfold.analysis.predictor import ServedPredictor
from outfold.core import cores, user_code
from outfold.core.errors import OutfoldError
from outfold.core.settings.serving import OutputSettings
from outfold.data.table import Table
from outfold.learn.pool import InlinePool, LocalPool, Pool
from outfold.learn.threads import one_thread
from outfold.serving.model import Model
from outfold.serving.scoring import joined

# A slice is long enough to be worth sending, and short enough to share out and to hold in memory.
_SLICE_ROWS, _SLICE_CELLS = 32_768, 1_000_000
# Reasons take hundreds of predictions for each row.
_SLICE_ROWS_WITH_REASONS = 1024
# Slices under way for each worker, so that none waits while the next batch is read.
_AHEAD = 3
# Workers take about this long to start, so they cannot help a table that is done sooner.
_SECONDS_ALONE = 2.0


class _Job(NamedTuple):
    predictor: ServedPredictor
    settings: OutputSettings
    trusted: frozenset[str]


class _Slice(NamedTuple):
    future: Future
    # For the last slice of a batch, the columns that the batch passes through.
    passed: dict[str, Any] | None


class ParallelScorer:
    """Gives each batch's predictions in order. They do not depend on where they were computed.

    Without a pool, it starts in this process, and adds local workers if the table proves long.
    """

    def __init__(self, model: Model, output: OutputSettings, pool: Pool | None = None) -> None:
        self.scorer, self._columns = model.scorer(output), set(model.usable_columns)
        self._job = _Job(model.predictor, output, user_code.trusted())
        self._stack = ExitStack()
        self._pool: Pool = pool or InlinePool()
        self._handle = self._pool.share(self._job)
        self._function: Callable[..., pd.DataFrame] = _on_worker if pool else _predict
        self._starting: tuple[Pool, Any, Future] | None = None
        self._seconds_alone = 0.0
        self._slices: deque[_Slice] = deque()
        self._done: list[pd.DataFrame] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def map(self, tables: Iterable[Table]) -> Iterator[pd.DataFrame]:
        for table in tables:
            yield from self.add(table)
        yield from self.finish()

    def add(self, table: Table) -> Iterator[pd.DataFrame]:
        """Hand out this batch, and give those that are finished by then."""
        passed = self.scorer.check(table)
        frame = table.frame[[name for name in table.frame if name in self._columns]]
        most = _SLICE_ROWS_WITH_REASONS if self._job.settings.reasons else _SLICE_ROWS
        size = max(1, min(most, _SLICE_CELLS // max(frame.shape[1], 1)))
        for start in range(0, len(frame), size):
            future = self._submit(frame[start : start + size])
            self._slices.append(_Slice(future, passed if start + size >= len(frame) else None))
            yield from self._collect(_AHEAD * self._pool.size)

    def finish(self) -> Iterator[pd.DataFrame]:
        return self._collect(0)

    def _submit(self, rows: pd.DataFrame) -> Future:
        if self._function is _predict:
            self._add_workers()
        began = time.perf_counter()
        future = self._pool.submit(self._function, self._handle, rows)
        self._seconds_alone += time.perf_counter() - began
        return future

    def _add_workers(self) -> None:
        """This process goes on scoring until one of them is ready."""
        if self._starting is None and self._seconds_alone >= _SECONDS_ALONE and cores.usable() > 1:
            pool = self._stack.enter_context(LocalPool(cores.usable()))
            handle = pool.share(self._job)
            self._starting = pool, handle, pool.submit(len, handle)
        if self._starting and self._starting[2].done():
            self._pool, self._handle, self._function = *self._starting[:2], _on_worker

    def _collect(self, spared: int) -> Iterator[pd.DataFrame]:
        while self._slices and (len(self._slices) > spared or self._slices[0].future.done()):
            future, passed = self._slices.popleft()
            try:
                self._done.append(future.result())
            except BrokenExecutor as error:
                raise OutfoldError(
                    "A worker died while predicting, most often for lack of memory. Nothing was "
                    "written. Run it again with fewer --cores, or with more memory for each worker."
                ) from error
            if passed is not None:
                parts, self._done = self._done, []
                yield joined(passed, pd.concat(parts, ignore_index=True))


def _predict(job: _Job, rows: pd.DataFrame) -> pd.DataFrame:
    with one_thread():
        columns = job.predictor.output_columns(rows.reset_index(drop=True), job.settings)
    return pd.DataFrame(columns)


def _on_worker(job: _Job, rows: pd.DataFrame) -> pd.DataFrame:
    user_code.trust(job.trusted)
    with cores.limited_to(1):
        return _predict(job, rows)
