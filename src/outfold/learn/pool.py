"""The worker pools on which fits run, one thread each. No other module uses joblib's loky."""

import gc
import itertools
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, Self

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from outfold.core import ownership
from outfold.core.libraries import importing

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# After this long without a job, a worker gives its memory back.
_IDLE_SECONDS = 300


class Pool(Protocol):
    # How many jobs run at once.
    size: int

    def share(self, data: Any) -> Any:
        """A handle through which `data` reaches each worker once."""

    def submit(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Future:
        """Call `function(data, *arguments)` on a worker."""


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
    """Processes that start warming up at once, and stay warm for the next run in this process.

    They serve one run at a time, so stopping them cannot harm another run, or joblib's own pool.
    """

    def __init__(self, cores: int | None = None) -> None:
        self.size = cores or cpu_count()
        self._folder = tempfile.TemporaryDirectory(prefix=ownership.draft_prefix())
        self._numbers = itertools.count()
        self._unfinished: set[Future] = set()
        self._lock = threading.Lock()
        self._executor = _warm.pop((os.getpid(), self.size), None) or _new_executor(self.size)
        self._submit(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and (self._unfinished or not issubclass(kind, Exception)):
            self._executor.shutdown(kill_workers=True)
        else:
            # An executor that is dropped here lets its workers go.
            _warm.clear()
            _warm[os.getpid(), self.size] = self._executor
        self._folder.cleanup()

    def share(self, data: Any) -> Path:
        path = Path(self._folder.name, str(next(self._numbers)))
        with path.open("wb") as file:
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
        return path

    def submit(self, function: Callable[..., Any], handle: Path, *arguments: Any) -> Future:
        future = self._submit(_call, function, handle, *arguments)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _submit(self, *job: Any) -> Future:
        with self._lock:
            try:
                return self._executor.submit(*job)
            except BrokenExecutor:  # a worker has died
                self._executor = _new_executor(self.size)
                return self._executor.submit(*job)


# The executor that the last run left, by process (a fork cannot use it) and number of workers.
_warm: dict[tuple[int, int], Any] = {}


def _new_executor(size: int) -> Any:
    return ProcessPoolExecutor(
        size,
        timeout=_IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env=_ONE_THREAD,
    )


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    # If LightGBM cannot load, the job that needs it says why. Here it would only kill the worker.
    with importing(), suppress(OSError):
        for module in ("outfold.learn.search.fitting", "lightgbm"):
            import_module(module)
    # What is loaded now is never garbage, and scanning it again and again slows every fit.
    gc.freeze()


def _exit_with_parent(parent: int) -> None:
    import psutil

    # On Windows a process's parent id never changes, and its parent may be a venv's launcher.
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    for folder in Path(tempfile.gettempdir()).glob(f"{ownership.draft_prefix(parent)}*"):
        ownership.remove(folder)
    os._exit(1)


@lru_cache(maxsize=3)
def _shared(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _call(function: Callable[..., Any], path: Path, *arguments: Any) -> Any:
    return function(_shared(path), *arguments)
