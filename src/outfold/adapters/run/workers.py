"""The pool that a run fits on. Finished fits are checkpointed, so a crashed run can resume."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import joblib

from outfold.adapters import workspace
from outfold.core import ownership
from outfold.core.errors import InputError
from outfold.core.gates import GateError
from outfold.core.settings.runs import PoolSettings
from outfold.learn.pool import LocalPool, Pool
from outfold.learn.search.fitting import FoldJob
from outfold.learn.threads import one_thread
from outfold.serving.versions import installed_versions

# Bounds the disk space of the checkpoints of runs that were never resumed.
_MAX_BYTES = 2 * 2**30


@contextmanager
def workers(settings: PoolSettings, budget: float | None = None) -> Iterator[Pool]:
    """Meanwhile this process keeps its numerical libraries to one thread, as the workers do."""
    opening: Any = cluster(settings.dask) if settings.dask else LocalPool(settings.cores)
    with opening as pool, one_thread(), ResumingPool(pool, budget) as resuming:
        yield resuming


def cluster(address: str) -> AbstractContextManager[Pool]:
    if not find_spec("prefect_dask"):
        raise InputError("Dask is not installed. Run: pip install distributed prefect-dask")
    from outfold.adapters.dask import dask_pool

    return dask_pool(address)


class ResumingPool:
    """A fit is known by the content of its data, its arguments, the code and the libraries."""

    def __init__(self, pool: Pool, budget: float | None = None) -> None:
        self._pool, self._budget = pool, budget
        self._folders: list[Path] = []
        self.size = pool.size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind in (None, GateError):  # the run has published its result
            for folder in self._folders:
                ownership.remove(folder)

    def share(self, data: Any) -> tuple[Any, Path]:
        key = joblib.hash((data, self._budget, _code_digest()), "sha1")
        folder = workspace.folder("fits") / key
        folder.mkdir(exist_ok=True)
        workspace.prune(folder.parent, _MAX_BYTES, spare=folder)
        self._folders.append(folder)
        return self._pool.share(data), folder

    def submit(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Future:
        shared, folder = handle
        # The time allowed differs from run to run, but a fit that finished did so within it.
        timeless = [replace(a, allowance=0) if isinstance(a, FoldJob) else a for a in arguments]
        path = folder / hashlib.sha256(f"{function.__name__}{timeless}".encode()).hexdigest()
        if saved := _read_checkpoint(path):
            future: Future = Future()
            future.set_result(pickle.loads(saved))
            return future
        future = self._pool.submit(function, shared, *arguments)
        future.add_done_callback(partial(_write_checkpoint, path))
        return future


def _write_checkpoint(path: Path, future: Future) -> None:
    if future.cancelled() or future.exception():
        return
    data = pickle.dumps(future.result(), pickle.HIGHEST_PROTOCOL)
    # A full disk costs the chance to resume, not the fit.
    with suppress(OSError), ownership.replacing(path, durable=False) as draft:
        draft.write_bytes(hashlib.sha256(data).digest() + data)


def _read_checkpoint(path: Path) -> bytes | None:
    """A fit that was damaged on disk is made again."""
    with suppress(OSError), path.open("rb") as file:
        digest, data = file.read(hashlib.sha256().digest_size), file.read()
        if hashlib.sha256(data).digest() == digest:
            return data
    return None


@cache
def _code_digest() -> str:
    digest = hashlib.sha256(repr(installed_versions()).encode())
    for file in sorted(Path(str(files("outfold"))).rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
