"""Process-wide state. A caller's is left as it was found, also when calls overlap in threads."""

import csv
import logging
import os
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from outfold.core.internals import autologging_skipped, is_capturing_warnings

# The libraries read these each time they need them, so they leave no trace once removed.
_SWITCHES = {
    # Nothing is sent to a vendor.
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own default waits four minutes for a dead server, at every call.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}
# The libraries read these once, on import, so they cannot be used in a caller's process.
_AT_IMPORT = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # The terminal shows our progress. Prefect's logs still reach its own UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}

_in_call: ContextVar[bool] = ContextVar("in_call", default=False)
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


class SharedContext:
    """A process-wide change that the first thread to enter makes, and the last to leave undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[Any]]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._users = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@contextmanager
def preserved() -> Iterator[None]:
    """Wraps every public call, as a block or as a decorator. Calls may nest and overlap."""
    with _PROCESS, setting(_in_call, True):
        yield


@contextmanager
def quiet() -> Iterator[None]:
    """Ignore this thread's warnings. `warnings.catch_warnings` would ignore every thread's."""
    with preserved(), setting(_quiet, True):
        yield


def in_call() -> bool:
    """Whether this thread is working for Outfold, rather than for the caller."""
    return _in_call.get()


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def own_environment() -> dict[str, str]:
    """For a process that is Outfold's own: a command, a server or a deployed run."""
    return {**_AT_IMPORT, **os.environ, **_switches()}


def settle_environment() -> None:
    """For good, so never within a Python call, which uses `preserved`."""
    os.environ.update(own_environment())


def _switches() -> dict[str, str]:
    """The environment variables that the libraries need. The user's own values always win."""
    needed = {name: value for name, value in _SWITCHES.items() if name not in os.environ}
    # Prefect's client would send even its calls to our own server through a proxy.
    if any(name.lower().endswith("_proxy") for name in os.environ):
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if direct != "*" and "127.0.0.1" not in direct.split(","):
            needed["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")
    return needed


@contextmanager
def _changes() -> Iterator[None]:
    import multiprocessing

    with (
        _environment(),
        _warning_filters(),
        random_state_kept(only_after_imports=True),
        autologging_skipped(when=in_call),
    ):
        cell_limit = csv.field_size_limit()
        # Starting a worker fixes the default, after which the caller could not choose another.
        start_method = multiprocessing.get_start_method(allow_none=True)
        try:
            yield
        finally:
            csv.field_size_limit(cell_limit)
            multiprocessing.set_start_method(start_method, force=True)


_PROCESS = SharedContext(_changes)


@contextmanager
def _environment() -> Iterator[None]:
    ours = _switches()
    before = {name: os.environ[name] for name in ours if name in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name, value in ours.items():
            if os.environ.get(name) == value:
                del os.environ[name]
        os.environ.update(before)


class _MatchesWhenQuiet(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _quiet.get()


class _QuietThreadWarning(Warning, metaclass=_MatchesWhenQuiet):
    """As a filter's category, it matches any warning of a quiet thread, and none of another."""


@contextmanager
def _warning_filters() -> Iterator[None]:
    """pandas and scikit-learn use `catch_warnings` in our threads, which can leave any filters."""
    capturing = is_capturing_warnings()
    with warnings.catch_warnings(action="ignore", category=_QuietThreadWarning):
        try:
            yield
        finally:
            logging.captureWarnings(capturing)


@contextmanager
def random_state_kept(only_after_imports: bool = False) -> Iterator[None]:
    """Prefect's event feed and some imports draw from `random`, which a program may have seeded."""
    state, modules, alone = random.getstate(), len(sys.modules), _is_only_thread()
    try:
        yield
    finally:
        # Another thread may have drawn numbers meanwhile, and must not be given them again.
        if alone and not (only_after_imports and len(sys.modules) == modules):
            random.setstate(state)


def _is_only_thread() -> bool:
    """Apart from daemons, and the thread with which a process pool watches its workers."""
    others = (each for each in threading.enumerate() if each is not threading.current_thread())
    return all(each.daemon or each.name == "ExecutorManagerThread" for each in others)
