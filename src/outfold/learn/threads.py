"""Limiting BLAS and OpenMP to one thread, so that results do not depend on the number of cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from outfold.core.process import SharedContext


@contextmanager
def one_thread() -> Iterator[None]:
    """A sum that is split over threads is rounded differently for each number of them."""
    with _ONE_THREAD_FOR_ALL, _libraries(process_wide=False).limit(limits=1):
        yield


@contextmanager
def _limit_whole_process() -> Iterator[None]:
    libraries = _libraries(process_wide=True).lib_controllers
    before = [library.num_threads for library in libraries]

    def set_limits(limits: list[int]) -> None:
        for library, limit in zip(libraries, limits, strict=True):
            library.set_num_threads(limit)
            # Since threadpoolctl 3.8, other threads are ignored until this one lets go.
            getattr(library, "clear_controlling_thread", lambda: None)()

    set_limits([1] * len(libraries))
    try:
        yield
    finally:
        set_limits(before)


_ONE_THREAD_FOR_ALL = SharedContext(_limit_whole_process)


@cache
def _libraries(process_wide: bool) -> ThreadpoolController:
    """A BLAS with a pool of its own has one limit. OpenMP and MKL have one for each thread."""
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)

    found = ThreadpoolController()
    paths = [
        each["filepath"]
        for each in found.info()
        if (each.get("threading_layer") == "pthreads") == process_wide
    ]
    return found.select(filepath=paths)
