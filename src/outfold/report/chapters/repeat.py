"""What it takes to get this run's result again."""

import platform
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import yaml

from outfold.report.blocks import Block, Chapter, Code, Grid


def repeat_chapter(
    config: Mapping[str, Any],
    datasets: Sequence[Mapping[str, Any]],
    versions: Mapping[str, str],
    seconds: Mapping[str, float],
) -> Chapter:
    """`config` holds the flow's name and the settings that differ from their defaults."""
    text = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    blocks: list[Block] = [
        "Save these settings as run.yaml and start them with “outfold run run.yaml”. The same "
        "data, settings and versions give the same result, unless a budget cut the work short.",
        Code(text),
    ]
    if datasets:
        columns = {
            "name": "table",
            "source": "source",
            "rows": "rows",
            "fingerprint": "fingerprint",
        }
        frame = pd.DataFrame(datasets)[list(columns)].rename(columns=columns)
        blocks.append(Grid("Data", frame, "The fingerprint changes whenever the content does."))
    software = {"Python": platform.python_version(), **versions}
    blocks.append(Grid("Software", pd.DataFrame(software.items(), columns=["name", "version"])))
    if seconds:
        frame = pd.DataFrame(seconds.items(), columns=["stage", "seconds"]).round(1)
        blocks.append(Grid("Time", frame, "Stages overlap, so these add up to more than the run."))
    return Chapter(
        "repeat",
        "Repeat this run",
        blocks,
        metrics={f"seconds/{name}": value for name, value in seconds.items()},
        documents={"config": dict(config), "versions": software},
    )
