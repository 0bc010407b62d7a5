"""Keeping finished fits on disk, so that a run that crashed goes on from where it was."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib

import outfold
from outfold.adapters.runtime import workspace
from outfold.adapters.runtime.gates import GateError
from outfold.core import ownership
from outfold.learn.pool import Pool
from outfold.learn.search.fitting import FoldJob
from outfold.serving.versions import installed_versions

_MAX_BYTES = 2 * 2**30


@dataclass(frozen=True)
class _Handle:
    inner: Any
    folder: Path


@contextmanager
def resuming(pool: Pool, budget: float | None) -> Iterator[Pool]:
    """The fits are deleted once the run has published its result."""
    keeping = ResumingPool(pool, budget)
    try:
        yield keeping
    except GateError:
        keeping.forget()
        raise
    keeping.forget()


class ResumingPool:
    """A fit is known by the content of its data, its arguments, the code and the libraries."""

    def __init__(self, pool: Pool, budget: float | None = None) -> None:
        self._pool, self._budget = pool, budget
        self._folders: list[Path] = []
        self.size = pool.size

    def share(self, data: Any) -> _Handle:
        folder = workspace.folder("fits") / joblib.hash(
            (data, self._budget, _code_digest()), "sha1"
        )
        folder.mkdir(exist_ok=True)
        workspace.prune(folder.parent, _MAX_BYTES, spare=folder)
        self._folders.append(folder)
        return _Handle(self._pool.share(data), folder)

    def submit(self, function: Callable[..., Any], handle: _Handle, *arguments: Any) -> Future:
        # The time allowed differs from run to run, but a fit that finished did so within it.
        timeless = [replace(a, allowance=0) if isinstance(a, FoldJob) else a for a in arguments]
        path = handle.folder / hashlib.sha256(f"{function.__name__}{timeless}".encode()).hexdigest()
        if kept := _kept(path):
            future: Future = Future()
            future.set_result(pickle.loads(kept))
            return future
        future = self._pool.submit(function, handle.inner, *arguments)
        future.add_done_callback(partial(_keep, path))
        return future

    def forget(self) -> None:
        for folder in self._folders:
            ownership.remove(folder)


def _keep(path: Path, future: Future) -> None:
    if future.cancelled() or future.exception():
        return
    data = pickle.dumps(future.result(), pickle.HIGHEST_PROTOCOL)
    # A full disk costs the chance to resume, not the fit.
    with suppress(OSError), ownership.replacing(path, durable=False) as draft:
        draft.write_bytes(hashlib.sha256(data).digest() + data)


def _kept(path: Path) -> bytes | None:
    """A fit that was damaged on disk is made again."""
    with suppress(OSError), path.open("rb") as file:
        digest, data = file.read(hashlib.sha256().digest_size), file.read()
        if hashlib.sha256(data).digest() == digest:
            return data
    return None


@cache
def _code_digest() -> str:
    digest = hashlib.sha256(repr(installed_versions()).encode())
    for file in sorted(Path(outfold.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
