"""Starting the workspace's Prefect server in the background, or finding one that is up."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from outfold.adapters import workspace
from outfold.adapters.child_server import ChildServer
from outfold.adapters.prefect import internals
from outfold.core import ownership
from outfold.core.credentials import without_secrets
from outfold.core.errors import OutfoldError
from outfold.core.process import SharedContext

# A server that takes longer than this over one row is in no state to record a run.
_ANSWER_SECONDS = 10


class PrefectServer(ChildServer):
    def __init__(self, port: int = 0, full: bool = False) -> None:
        """A `full` server also has the UI, the scheduler and automations."""
        super().__init__(
            "outfold.adapters.prefect.server_main",
            [str(port), "full" if full else "brief"],
            workspace.folder("prefect") / "server.log",
            {"OUTFOLD_HOME": str(workspace.home())},
        )


# Kept until this process ends, so that a notebook waits for each only once.
_started: dict[Path, PrefectServer] = {}
_starting = threading.Lock()
# Draining stops the queues, so it waits for the runs in other threads.
_RECORDING = SharedContext(internals.draining_queues)


def start_early() -> None:
    """Start the workspace's server unless another will serve, and return without waiting."""
    if not os.environ.get("PREFECT_API_URL") and not shared_url():
        own_server()


def has_served() -> bool:
    return (workspace.home() / "prefect" / "prefect.db").exists()


def own_server() -> PrefectServer:
    with _starting:
        running = _started.get(workspace.home())
        if running is None or not running.alive:
            running = _started[workspace.home()] = PrefectServer()
        return running


def serves_workspace(url: str | None) -> bool:
    """Whether this API is the workspace's own, and no server of the user's."""
    own = (server.url for server in list(_started.values()) if server.alive)
    return url is not None and (url == shared_url() or url in own)


def configured_url() -> str | None:
    """The user's own server, from the environment or their Prefect profile."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def connected() -> Iterator[None]:
    """Point Prefect at the user's own server if they have set one, else at the workspace's."""
    from prefect import settings
    from prefect.context import FlowRunContext

    # Inside the user's own flow, ours is a subflow on whatever server theirs has.
    if FlowRunContext.get():
        yield
        return
    url = configured_url() or shared_url() or own_server().url
    untracked: dict[Any, bool] = {settings.PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: False}
    with settings.temporary_settings({settings.PREFECT_API_URL: url}, untracked), _RECORDING:
        yield


def run_flow(flow: Any, settings: Any) -> Any:
    """The flow's result. Whatever failed or stopped it is raised here."""
    from outfold.adapters.prefect.cancellation import raising_stops

    with raising_stops(), connected():
        state = flow(settings, return_state=True)
    return internals.result_of(state)


def check_configured() -> None:
    """Refuse a server of the user's that cannot record a run. Its health check needs no login."""
    from prefect import get_client, settings
    from prefect.context import FlowRunContext

    if FlowRunContext.get() or not (url := configured_url()):
        return
    at_once: dict[Any, int] = {
        settings.PREFECT_CLIENT_MAX_RETRIES: 0,
        settings.PREFECT_API_REQUEST_TIMEOUT: _ANSWER_SECONDS,
    }
    try:
        with settings.temporary_settings(at_once), get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    # Besides httpx's errors: a bad address, a missing certificate, or a page that is not JSON.
    except Exception as error:
        raise OutfoldError(f"Prefect at {without_secrets(url)} {_refusal(error)}") from None


def _refusal(error: Exception) -> str:
    from httpx import TransportError

    # Prefect wraps a refusal of its request for a CSRF token.
    answers = (getattr(each, "response", None) for each in (error, error.__context__))
    status = next((each.status_code for each in answers if each is not None), None)
    where = "in the environment or your Prefect profile."
    if status in (401, 403):
        return (
            f"refused the login (HTTP {status}). Set PREFECT_API_AUTH_STRING to user:password, "
            f"or PREFECT_API_KEY for Prefect Cloud, {where}"
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    if isinstance(error, TransportError) or (status or 0) >= 500:
        return f"does not answer ({cause}). Start it, or unset PREFECT_API_URL, {where}"
    return (
        f"does not answer as Prefect's API ({cause}). Correct PREFECT_API_URL, which for your "
        f"own server ends in /api, {where}"
    )


def wind_down() -> None:
    """Let the servers shut down while this process does the same."""
    for server in _started.values():
        server.ask_to_stop()


@atexit.register
def stop_servers() -> None:
    while _started:
        _started.popitem()[1].stop()


@contextmanager
def shared(server: PrefectServer) -> Iterator[None]:
    """Let other runs in this workspace use a long-lived server instead of starting their own."""
    place = workspace.folder("prefect")
    url = server.url
    with FileLock(place / "shared.lock"):
        ownership.write_text(place / "shared.url", url)
        try:
            yield
        finally:
            ownership.remove(place / "shared.url")


def shared_url() -> str | None:
    """The lock tells a live server from the note that a killed one left behind."""
    place = workspace.folder("prefect")
    try:
        url = (place / "shared.url").read_text(encoding="utf-8")
        with FileLock(place / "shared.lock", blocking=False):
            ownership.remove(place / "shared.url")
            return None
    except Timeout:
        return url
    except FileNotFoundError:
        return None
