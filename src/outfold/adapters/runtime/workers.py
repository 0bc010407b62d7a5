"""The pool that a run fits on."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from outfold.adapters.runtime.resuming import resuming
from outfold.core.errors import InputError
from outfold.core.settings.train import TrainSettings
from outfold.learn.pool import LocalPool, Pool
from outfold.learn.threads import one_thread


@contextmanager
def workers(settings: TrainSettings) -> Iterator[Pool]:
    """Meanwhile this process keeps its numerical libraries to one thread, as the workers do."""
    pool = _dask_pool(settings.dask) if settings.dask else LocalPool(settings.cores)
    with pool, one_thread(), resuming(pool, settings.budget) as keeping:
        yield keeping


def _dask_pool(address: str) -> Any:
    if not find_spec("prefect_dask"):
        raise InputError("Dask is not installed. Run: pip install distributed prefect-dask")
    from outfold.adapters.runtime.dask_pool import DaskPool

    return DaskPool(address)
