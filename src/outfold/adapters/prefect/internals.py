"""Every use of what Prefect does not document. tests/app/test_internals.py tries each one.

The imports wait, because Prefect reads its settings when it is first imported.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any


def server_app(full: bool) -> Any:
    from prefect.server.api import server

    # FastAPI compiles a router when a request first passes it, so those that a run needs go first.
    api = server.api
    first = (
        api.admin,
        api.csrf_token,
        api.flows,
        api.flow_runs,
        api.artifacts,
        api.logs,
        api.events,
    )
    needed = [id(module.router) for module in first]
    routers = sorted(server.API_ROUTERS, key=lambda router: id(router) not in needed)
    server.API_ROUTERS = tuple(routers)  # type: ignore[assignment]
    return server.create_app(ephemeral=not full)


def migrate(url: str) -> None:
    from prefect.server.database import configurations, dependencies

    async def upgrade() -> None:
        interface = dependencies.provide_database_interface()
        await interface.create_db()
        await (await interface.engine()).dispose()

    with dependencies.temporary_database_config(configurations.AioSqliteConfiguration(url)):
        asyncio.run(upgrade())


@contextmanager
def draining_queues() -> Iterator[None]:
    """Send the logs and task states that are still queued when the block ends."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    try:
        yield
    finally:
        with ThreadPoolExecutor(1) as thread:  # in a notebook's loop they would return coroutines
            for worker in (APILogWorker, EventsWorker):
                thread.submit(worker.drain_all, timeout=10).result()


def result_of(state: Any) -> Any:
    """In a notebook an event loop is running, and Prefect would hand back a coroutine."""
    return state.result(_sync=True)
