"""Where fits run. Each runs on one thread, so the result is the same on any number of cores."""

import gc
import itertools
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Protocol, Self

from threadpoolctl import ThreadpoolController

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool(Protocol):
    # How many jobs run at once.
    size: int

    def share(self, data: Any) -> Any:
        """A handle through which `data` reaches each worker once."""

    def submit(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Future:
        """Call `function(data, *arguments)` on a worker."""


def usable_cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def one_thread() -> Any:
    """A context in which numerical libraries do not spread out, which would vary their rounding."""
    return _thread_controller().limit(limits=1)


@cache
def _thread_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


class InlinePool:
    size = 1

    def share(self, data: Any) -> Any:
        return data

    def submit(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(handle, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalPool:
    """Processes that start warming up at once, and stay warm for the next run in this process."""

    def __init__(self, cores: int | None = None) -> None:
        self.size = cores or usable_cores()
        self._folder = tempfile.TemporaryDirectory(prefix=f"outfold-{os.getpid()}-")
        self._numbers = itertools.count()
        self._executor().submit(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._executor().shutdown(kill_workers=True)
        self._folder.cleanup()

    def share(self, data: Any) -> Path:
        path = Path(self._folder.name, str(next(self._numbers)))
        with path.open("wb") as file:
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
        return path

    def submit(self, function: Callable[..., Any], handle: Path, *arguments: Any) -> Future:
        return self._executor().submit(_call, function, handle, *arguments)

    def _executor(self) -> Any:
        """Asked for each time, since it is then replaced if a worker has died."""
        from joblib.externals.loky import get_reusable_executor

        return get_reusable_executor(
            self.size,
            timeout=300,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=_ONE_THREAD,
        )


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    import lightgbm  # noqa: F401

    import outfold.engine.jobs  # noqa: F401

    # What is loaded now is never garbage, and scanning it again and again slows every fit.
    gc.freeze()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    for folder in Path(tempfile.gettempdir()).glob(f"outfold-{parent}-*"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


@lru_cache(maxsize=3)
def _shared(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _call(function: Callable[..., Any], path: Path, *arguments: Any) -> Any:
    return function(_shared(path), *arguments)
