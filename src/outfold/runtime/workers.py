"""The pool that a run fits on, which other stages borrow so that they need not share one core."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from outfold.engine.pool import LocalPool, Pool, one_thread
from outfold.runtime.dask_pool import DaskPool

R = TypeVar("R")

# A larger table takes longer to hand to a worker than most stages take with it.
_MOST_LENT_CELLS = 2_000_000

# Empty once the run is ending, when a stage that is still going must not start a new worker.
_lent: ContextVar[list[Pool] | None] = ContextVar("lent", default=None)


@contextmanager
def workers(cores: int | None, dask: str | None, cells: int) -> Iterator[Pool]:
    with ExitStack() as stack:
        stack.enter_context(one_thread())
        if dask:
            yield stack.enter_context(DaskPool(dask))
            return
        lent: list[Pool] = [stack.enter_context(LocalPool(cores))]
        stack.callback(lent.clear)
        if cells <= _MOST_LENT_CELLS:
            stack.callback(_lent.reset, _lent.set(lent))
        yield lent[0]


def offload(function: Callable[..., R], data: Any, *arguments: Any) -> R:
    """`function(data, *arguments)`, on a worker if the run has any. The function must be pure."""
    if (lent := _lent.get()) is None:
        return function(data, *arguments)
    for pool in lent[:]:
        # Any worker's death fails every job in flight.
        with suppress(BrokenExecutor):
            return pool.submit(function, pool.share(data), *arguments).result()
    if not lent:
        raise BrokenExecutor("The run has ended.")
    return function(data, *arguments)
