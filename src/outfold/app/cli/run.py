"""`outfold run`"""

import argparse
from pathlib import Path
from typing import Any

from outfold.app.cli.flags import add_json_flag
from outfold.app.cli.flow import run_and_tell
from outfold.core.settings.config import read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", type=Path, help="a YAML file")
    parser.add_argument("--data", metavar="DATA", help="a table in place of the config's own")
    parser.add_argument("--out", metavar="PATH", help="a folder in place of the config's own")
    add_json_flag(parser)


def execute(arguments: dict[str, Any]) -> int:
    path, as_json = arguments.pop("config"), arguments.pop("json", False)
    config = read_config(path, arguments)
    return run_and_tell(config.flow, config.settings, as_json)
