"""`outfold sync`"""

import argparse
from typing import Any

from outfold.adapters.runtime.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(arguments: dict[str, Any]) -> int:
    from outfold.adapters.tracking.run_logging import log_waiting_runs
    from outfold.adapters.tracking.store import shown_uri

    logged = log_waiting_runs()
    for record in logged:
        model = f", with the model {record.model_uri}" if record.model_uri else ""
        if record.version:
            model += f" as version {record.version} of {record.register!r}"
        run = f"run {record.run_id} at {shown_uri()}"
        print(printable(f"Logged {record.experiment!r} as {run}{model}"))
    if not logged:
        print("No run is waiting to be logged.")
    return 0
