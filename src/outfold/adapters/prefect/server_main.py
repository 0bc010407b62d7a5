"""The process that serves the workspace's Prefect API."""

import os
import re
import sys
from typing import Any

from outfold.adapters import workspace
from outfold.adapters.child_server import ServerProcess
from outfold.adapters.prefect.internals import migrate, server_app

_DRIVER = "sqlite+aiosqlite"
_LOCAL = re.compile(rb"(http://)?(127\.0\.0\.1|localhost)(:\d+)?")


def serve(port: int, full: bool) -> None:
    serving = ServerProcess(port)
    database = workspace.database_path("prefect")
    url = f"{serving.origin}/api"
    with_ui = {"PREFECT_API_URL": url, "PREFECT_UI_STATIC_DIRECTORY": str(database.parent / "ui")}
    os.environ.update(
        with_ui if full else _ONLY_RECORDING,
        PREFECT_HOME=str(database.parent),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=workspace.database_url(database, _DRIVER),
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_DATABASE_TIMEOUT="60",
        PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="ERROR",
    )
    workspace.ready_database("prefect", lambda at: migrate(workspace.database_url(at, _DRIVER)))
    serving.serve(_for_local_pages(server_app(full)), url)


def _for_local_pages(app: Any) -> Any:
    """By default Prefect obeys any web page that is open on this machine, and it can start code."""

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = scope.get("headers", ())
        if all(_LOCAL.fullmatch(value) for name, value in headers if name in (b"host", b"origin")):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body"})

    return guarded


# A server that lives for one run needs no blocks, automations or event feed.
_ONLY_RECORDING = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # With it goes the clearing of old events, which locks the database just as a run starts.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    # Else each change of a task's state is a transaction. What is left is written at the end.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
}


if __name__ == "__main__":
    serve(int(sys.argv[1]), full=sys.argv[2] == "full")
