"""`outfold check`"""

import argparse
from typing import Any

from outfold.app.cli.flags import add_flags, add_json_flag
from outfold.app.cli.verdict import tell
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.predict import CheckSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA [options]"
    parser.add_argument("data", metavar="DATA", help="the table to check")
    add_flags(parser, CheckSettings)
    add_json_flag(parser)


def execute(arguments: dict[str, Any]) -> int:
    data, as_json = arguments.pop("data"), arguments.pop("json", False)
    settings = parse_settings(CheckSettings, arguments)

    from outfold.app.checking import run_check

    return tell(lambda: run_check(data, settings), as_json)
