"""Keeping finished fits on disk, so that a run that crashed goes on from where it was."""

import hashlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib

import outfold
from outfold.engine.jobs import FoldJob
from outfold.engine.pool import Pool
from outfold.model.versions import installed_versions
from outfold.runtime import workspace
from outfold.runtime.gates import GateError

_MOST_BYTES = 2 * 2**30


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
        workspace.prune(folder.parent, _MOST_BYTES, spare=folder)
        self._folders.append(folder)
        return _Handle(self._pool.share(data), folder)

    def submit(self, function: Callable[..., Any], handle: _Handle, *arguments: Any) -> Future:
        # The time allowed differs from run to run, but a fit that finished did so within it.
        timeless = [replace(a, allowance=0) if isinstance(a, FoldJob) else a for a in arguments]
        path = handle.folder / hashlib.sha256(f"{function.__name__}{timeless}".encode()).hexdigest()
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            future: Future = Future()
            future.set_result(pickle.loads(path.read_bytes()))
            return future
        future = self._pool.submit(function, handle.inner, *arguments)
        future.add_done_callback(partial(_keep, path))
        return future

    def forget(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)


def _keep(path: Path, future: Future) -> None:
    if future.cancelled() or future.exception():
        return
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        draft.write_bytes(pickle.dumps(future.result(), pickle.HIGHEST_PROTOCOL))
        draft.replace(path)
    except OSError:  # a full disk costs the chance to resume, not the fit
        draft.unlink(missing_ok=True)


@cache
def _code_digest() -> str:
    digest = hashlib.sha256(repr(installed_versions()).encode())
    for file in sorted(Path(outfold.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
