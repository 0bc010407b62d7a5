"""Private state of `logging` and of MLflow's autologging. See tests/app/test_internals.py."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


def is_capturing_warnings() -> bool:
    return logging._warnings_showwarning is not None  # type: ignore[attr-defined]


@contextmanager
def handlers_kept_open() -> Iterator[None]:
    """`dictConfig` closes each handler that it finds, and a file opened with "w" stays closed."""
    registry: Any = logging
    handlers, named = registry._handlerList[:], dict(registry._handlers)
    registry._handlerList.clear()
    try:
        yield
    finally:
        registry._handlerList[:0] = handlers
        registry._handlers.update(named)


@contextmanager
def autologging_skipped(when: Callable[[], bool]) -> Iterator[None]:
    """MLflow's `disable_autologging` would stop every thread's, and any thread can switch it back.

    It also logs nothing inside a session that has failed, so our threads are shown such a one.
    """
    module = sys.modules.get("mlflow.utils.autologging_utils.safety")
    if (sessions := getattr(module, "_AutologgingSessionManager", None)) is None:
        yield
        return
    original, active = vars(sessions)["active_session"], sessions.active_session
    failed = SimpleNamespace(state="failed")
    sessions.active_session = staticmethod(lambda: failed if when() else active())
    try:
        yield
    finally:
        sessions.active_session = original
