"""`outfold rollback`"""

import argparse
from typing import Any

from outfold.adapters.runtime.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument(
        "--to", type=int, metavar="VERSION", help="(default: the one that the champion replaced)"
    )


def execute(arguments: dict[str, Any]) -> int:
    from outfold.adapters.tracking.manual_promotion import rollback

    name = arguments["name"]
    print(printable(f"Version {rollback(name, arguments.get('to'))} of {name!r} is the champion."))
    return 0
