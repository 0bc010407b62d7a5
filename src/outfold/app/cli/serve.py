"""`outfold serve` and `deploy`, which run configs on their schedules: here, or on a work pool."""

import asyncio
import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

from outfold.adapters import workspace
from outfold.adapters.child_server import free_port
from outfold.adapters.prefect import server as prefect_server
from outfold.adapters.terminal import printable
from outfold.adapters.webhook import reporting_failure
from outfold.app.cli.parser import Parser
from outfold.app.deployments import Job, answering, deploy_to_pool, drop_backlog, read_jobs
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError

# How often the runner asks for due runs, and how often a backlog is dropped.
_POLL_SECONDS, _TIDY_SECONDS = 2, 5


def serve(parser: Parser) -> None:
    parser.add_argument("configs", metavar="CONFIG", type=Path, nargs="+", help="YAML files")
    parser.add_argument(
        "--port", type=int, metavar="N", help="for Prefect's UI (default: 4200, or any free)"
    )
    parser.add_argument(
        "--limit", type=int, metavar="N", default=1, help="runs at a time (default: 1)"
    )
    arguments = parser.parse()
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
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(runner.handle_sigterm))
    running.add_done_callback(lambda _: signal.signal(signal.SIGINT, signal.default_int_handler))
    while not running.done():
        await asyncio.wait([running], timeout=_TIDY_SECONDS)
        if server and not server.alive:
            runner.pause_on_shutdown = False
            raise OutfoldError(f"Prefect's server stopped by itself. See {server.log}.")
        with suppress(HTTPError):  # the runner itself decides when a server is lost
            await drop_backlog(deployments)
    await running


def deploy(parser: Parser) -> None:
    parser.add_argument("configs", metavar="CONFIG", type=Path, nargs="+", help="YAML files")
    parser.add_argument("--pool", metavar="NAME", required=True, help="an existing work pool")
    parser.add_argument("--queue", metavar="NAME", help="one of its queues (default: its own)")
    parser.add_argument(
        "--env", metavar="KEY=VALUE", action="append", help="for the runs; may be repeated"
    )
    arguments = parser.parse()
    pairs = [pair.split("=", 1) for pair in arguments.get("env", ())]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("--env takes KEY=VALUE.")
    jobs, pool = read_jobs(arguments["configs"]), arguments["pool"]
    deploy_to_pool(jobs, pool, arguments.get("queue"), dict(pairs))
    for job in jobs:
        print(printable(f"Deployed {job}"))
    print(printable(f"They run on the workers of {pool!r}: prefect worker start --pool {pool}"))
