"""The pool that a run fits on."""

from collections.abc import Iterator
from contextlib import contextmanager

from outfold.engine.pool import LocalPool, Pool, one_thread
from outfold.runtime.dask_pool import DaskPool
from outfold.runtime.resuming import resuming
from outfold.settings.train import TrainSettings


@contextmanager
def workers(settings: TrainSettings) -> Iterator[Pool]:
    """Meanwhile this process keeps its numerical libraries to one thread, as the workers do."""
    pool = DaskPool(settings.dask) if settings.dask else LocalPool(settings.cores)
    with pool, one_thread(), resuming(pool, settings.budget) as keeping:
        yield keeping
