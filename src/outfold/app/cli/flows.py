"""The commands that start a flow: by its name, or by `outfold run` from a config."""

import time
from functools import partial
from pathlib import Path

from outfold.adapters.run.origin import started_from
from outfold.adapters.terminal import progress_for_terminal
from outfold.app.cli.flags import add_flags, add_json_flag
from outfold.app.cli.parser import Parser
from outfold.core.process import setting
from outfold.core.settings.config import Config, read_config
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import parse_settings

# As near to the start of the process as we can tell without asking the system.
_STARTED = time.time() - time.process_time()


def run(parser: Parser) -> None:
    if entry := FLOWS.get(parser.command):
        add_flags(parser, entry.settings_class, entry.positional)
    else:
        parser.add_argument("config", metavar="CONFIG", type=Path, help="a YAML file")
        parser.add_argument("--data", metavar="DATA", help="a table in place of the config's own")
        parser.add_argument("--out", metavar="PATH", help="a folder in place of the config's own")
        parser.add_argument("--register", metavar="NAME", help="the name to register a model under")
    add_json_flag(parser)
    arguments = parser.parse()
    as_json = arguments.pop("json", False)
    if entry:
        config = Config(parser.command, parse_settings(entry.settings_class, arguments), {})
    else:
        config = read_config(arguments.pop("config"), arguments)

    from outfold.app.cli.verdict import tell
    from outfold.app.launch import launch

    progress = progress_for_terminal()
    with setting(started_from, config):
        tell(partial(launch, config.flow, config.settings, {}, progress, _STARTED), as_json)
