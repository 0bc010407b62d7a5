"""Stopping a run early, and handing the caller the exception that stopped it.

A flow must return a state to be marked as cancelled: Prefect calls any such exception a crash.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound, TerminationSignal
from prefect.utilities.timeout import CancelledError

from outfold.adapters.run.progress import Progress, watcher
from outfold.core.errors import with_notes
from outfold.core.process import setting

# Seldom enough that a short run pays nothing for it.
_POLL_SECONDS = 3.0

_stops: ContextVar[list[BaseException] | None] = ContextVar("stops", default=None)


class Cancelled(KeyboardInterrupt):
    """The run was stopped by a signal or in Prefect, and both Prefect and MLflow have been told."""


def note_stop(stop: BaseException) -> str:
    """Keep the exception for the caller, and say why the run ended. A subflow's comes first."""
    if (stops := _stops.get()) is not None:
        stops.append(stop)
        stop = stops[0]
    return with_notes(_cause(stop), stop)


def _cause(stop: BaseException) -> str:
    if isinstance(stop, TerminationSignal):
        return "Cancelled by SIGTERM."
    if isinstance(stop, KeyboardInterrupt):
        return str(stop) or "Cancelled by SIGINT."
    if isinstance(stop, CancelledError):
        return "Cancelled: the calling flow or task timed out."
    return f"Cancelled by {type(stop).__name__}."


def can_return_cancelled(stop: BaseException) -> bool:
    """Any other exception has a meaning for the caller, so it must be raised by someone."""
    return _stops.get() is not None or isinstance(stop, KeyboardInterrupt | TerminationSignal)


@contextmanager
def raising_stops() -> Iterator[None]:
    """Once the flow has ended, raise what stopped it."""
    stops: list[BaseException] = []
    with setting(_stops, stops):
        try:
            yield
        except BaseException:
            if not stops:
                raise
        if not stops:
            return
        stop, message = stops[0], note_stop(stops[0])
    if isinstance(stop, TerminationSignal) and not FlowRunContext.get():
        # Prefect's handler took the signal in place of the caller's.
        if callable(handler := signal.getsignal(signal.SIGTERM)):
            handler(signal.SIGTERM, None)
    elif not isinstance(stop, KeyboardInterrupt):
        raise stop
    raise Cancelled(message)


class CancellationPolling(Progress):
    """Prefect signals only a deployed run, so the state is read whenever progress is reported."""

    def __init__(self) -> None:
        context = FlowRunContext.get()
        assert context and context.flow_run
        assert isinstance(context.client, SyncPrefectClient)
        self._shown, self._client, self._id = watcher(), context.client, context.flow_run.id
        self._due = time.monotonic() + _POLL_SECONDS

    def started(self, title: str) -> None:
        self._poll()
        self._shown.started(title)

    def advanced(self, title: str, detail: str) -> None:
        self._poll()
        self._shown.advanced(title, detail)

    def finished(self, title: str, seconds: float) -> None:
        self._shown.finished(title, seconds)

    def _poll(self) -> None:
        if time.monotonic() < self._due:
            return
        with suppress(httpx.HTTPError, ObjectNotFound):
            state = self._client.read_flow_run(self._id).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                raise Cancelled("Cancelled in Prefect.")
        self._due = time.monotonic() + _POLL_SECONDS
