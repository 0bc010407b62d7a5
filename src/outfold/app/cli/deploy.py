"""`outfold deploy`"""

import argparse
from pathlib import Path
from typing import Any

from outfold.adapters.runtime.terminal import printable
from outfold.app.deployments import deploy, read_jobs
from outfold.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", metavar="CONFIG", type=Path, nargs="+", help="YAML files")
    parser.add_argument("--pool", metavar="NAME", required=True, help="an existing work pool")
    parser.add_argument("--queue", metavar="NAME", help="one of its queues (default: its own)")
    parser.add_argument(
        "--env", metavar="KEY=VALUE", action="append", help="for the runs; may be repeated"
    )


def execute(arguments: dict[str, Any]) -> int:
    pairs = [pair.split("=", 1) for pair in arguments.get("env", ())]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("--env takes KEY=VALUE.")
    jobs, pool = read_jobs(arguments["configs"]), arguments["pool"]
    deploy(jobs, pool, arguments.get("queue"), dict(pairs))
    for job in jobs:
        print(printable(f"Deployed {job}"))
    print(printable(f"They run on the workers of {pool!r}: prefect worker start --pool {pool}"))
    return 0
