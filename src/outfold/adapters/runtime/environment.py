"""Set-up for a process that is Outfold's own: a command, a server or a deployed run."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from outfold.core.process import switches

# The libraries read these once, on import, so they cannot be used in a caller's process.
_AT_IMPORT = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # The terminal shows our progress. Prefect's logs still reach its own UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}

_IMPORTING = threading.RLock()


def own_environment() -> dict[str, str]:
    """The user's own values always win."""
    return {**_AT_IMPORT, **os.environ, **switches()}


def settle_environment() -> None:
    """For good, so never within a Python call, which uses `outfold.core.process.preserved`."""
    os.environ.update(own_environment())


@contextmanager
def importing() -> Iterator[None]:
    """Imports make no garbage, yet searching for it is about a quarter of their time.

    Threads take turns: two that enter a cycle of imports at once can find a module half loaded.
    """
    with _IMPORTING:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
