"""`outfold serve`"""

import argparse
import asyncio
import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from outfold.adapters.runtime import prefect_server, workspace
from outfold.adapters.runtime.children import free_port
from outfold.adapters.runtime.terminal import printable
from outfold.adapters.runtime.webhook import reporting_failure
from outfold.app.deployments import Job, answering, drop_backlog, read_jobs
from outfold.core.credentials import without_secrets
from outfold.core.errors import OutfoldError

_POLL_SECONDS, _TIDY_SECONDS = 2, 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", metavar="CONFIG", type=Path, nargs="+", help="YAML files")
    parser.add_argument(
        "--port", type=int, metavar="N", help="for Prefect's UI (default: 4200, or any free)"
    )
    parser.add_argument(
        "--limit", type=int, metavar="N", default=1, help="runs at a time (default: 1)"
    )


def execute(arguments: dict[str, Any]) -> int:
    jobs = read_jobs(arguments["configs"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["OUTFOLD_HOME"] = str(workspace.home())
    with ExitStack() as stack, suppress(KeyboardInterrupt), reporting_failure("serve"):
        server = None
        # Never that of `outfold ui`: closing a viewer must not stop the schedules.
        if not (url := prefect_server.configured_url()):
            server = prefect_server.PrefectServer(free_port(arguments.get("port"), 4200), full=True)
            stack.callback(server.stop)
            url = server.url
            if not prefect_server.shared_url():
                stack.enter_context(prefect_server.shared(server))

        from prefect.settings import PREFECT_API_URL, temporary_settings

        with temporary_settings({PREFECT_API_URL: url}), answering(url):
            asyncio.run(_serve(jobs, url, max(arguments["limit"], 1), server))
    return 0


async def _serve(
    jobs: list[Job], url: str, limit: int, server: prefect_server.PrefectServer | None
) -> None:
    from httpx import HTTPError
    from prefect.runner import Runner

    runner = Runner("outfold", _POLL_SECONDS, prefetch_seconds=0, limit=limit)
    deployments = [await runner.aadd_deployment(job.deployment()) for job in jobs]
    for job in jobs:
        print(printable(f"Serving {job}"))
    print(f"Prefect: {without_secrets(url.removesuffix('/api'))}/deployments")
    print("Press Ctrl-C to stop.", flush=True)
    running = asyncio.create_task(runner.start())
    # Ctrl-C then takes the runner's own way out, which cancels the runs and pauses the schedules.
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, runner.handle_sigterm)
    while not running.done():
        await asyncio.wait([running], timeout=_TIDY_SECONDS)
        if server and not server.alive:
            runner.pause_on_shutdown = False
            raise OutfoldError(f"Prefect's server stopped by itself. See {server.log}.")
        with suppress(HTTPError):  # the runner itself decides when a server is lost
            await drop_backlog(deployments)
    await running
