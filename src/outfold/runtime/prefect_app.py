"""The process that serves the workspace's Prefect API."""

import asyncio
import os
import sys
from pathlib import Path

from outfold.runtime import workspace
from outfold.runtime.children import Serving


def serve(port: int, full: bool) -> None:
    serving = Serving(port)
    database = workspace.database_path("prefect")
    url = f"{serving.origin}/api"
    with_ui = {"PREFECT_API_URL": url, "PREFECT_UI_STATIC_DIRECTORY": str(database.parent / "ui")}
    os.environ.update(_server_settings(database) | (with_ui if full else _ONLY_RECORDING))
    workspace.ready_database("prefect", _migrate)

    from prefect.server.api.server import create_app

    serving.serve(create_app(ephemeral=not full), url)


def _server_settings(database: Path) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(database.parent),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR",
    }


# A server that lives for one run needs no blocks, automations or event feed.
_ONLY_RECORDING = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # With it goes the clearing of old events, which locks the database just as a run starts.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
}


def _migrate(database: Path) -> None:
    from prefect.server.database import provide_database_interface
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    async def upgrade() -> None:
        interface = provide_database_interface()
        await interface.create_db()
        await (await interface.engine()).dispose()

    with temporary_database_config(AioSqliteConfiguration(f"sqlite+aiosqlite:///{database}")):
        asyncio.run(upgrade())


if __name__ == "__main__":
    serve(int(sys.argv[1]), full=sys.argv[2] == "full")
