"""`outfold promote`"""

import argparse
from typing import Any

from outfold.adapters.runtime.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument("version", metavar="VERSION", type=int, help="one of its versions")


def execute(arguments: dict[str, Any]) -> int:
    from outfold.adapters.tracking.manual_promotion import promote

    version, name = promote(**arguments), arguments["name"]
    print(
        printable(f"Version {version} of {name!r} is the champion. `outfold rollback` undoes it.")
    )
    return 0
