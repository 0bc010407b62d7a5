"""The commands that start a flow."""

import argparse
import time
from typing import Any

from outfold.app.cli.flags import add_flags, add_json_flag
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.runs import RunSettings

# As near to the start of the process as we can tell without asking the system.
_STARTED = time.time() - time.process_time()


class FlowCommand:
    def __init__(self, name: str) -> None:
        self._name, self._entry = name, FLOWS[name]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_flags(parser, self._entry.settings_class, self._entry.positional)
        add_json_flag(parser)

    def execute(self, arguments: dict[str, Any]) -> int:
        as_json = arguments.pop("json", False)
        return run_and_tell(
            self._name, parse_settings(self._entry.settings_class, arguments), as_json
        )


def run_and_tell(name: str, settings: RunSettings, as_json: bool) -> int:
    from outfold.adapters.runtime.progress import watched_by
    from outfold.adapters.runtime.terminal import progress_for_terminal
    from outfold.app.cli.verdict import tell
    from outfold.app.launch import launch

    def watched() -> Any:
        with watched_by(progress_for_terminal()):
            return launch(name, settings, asked=_STARTED)

    return tell(watched, as_json)
