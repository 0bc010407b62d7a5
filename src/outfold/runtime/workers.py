"""The pool that a run fits on."""

from collections.abc import Iterator
from contextlib import contextmanager

from outfold.engine.pool import LocalPool, Pool, one_thread
from outfold.runtime.dask_pool import DaskPool


@contextmanager
def workers(cores: int | None, dask: str | None) -> Iterator[Pool]:
    """Meanwhile this process keeps its numerical libraries to one thread, as the workers do."""
    with one_thread(), DaskPool(dask) if dask else LocalPool(cores) as pool:
        yield pool
