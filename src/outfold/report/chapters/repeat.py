"""What it takes to get this run's result again."""

import platform
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from outfold.report.blocks import Block, Chapter, Code, Grid

if TYPE_CHECKING:
    from outfold.learn.trained import TrainingResult


def repeat_chapter(
    config: Mapping[str, Any],
    datasets: Sequence[Mapping[str, Any]],
    versions: Mapping[str, str],
    seconds: Mapping[str, float],
) -> Chapter:
    """`config` holds the flow's name and the settings that differ from their defaults."""
    text = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    frames = [f"{key}=frame" for key, value in config.items() if str(value).startswith("DataFrame")]
    command = f"outfold.run('run.yaml', {', '.join(frames)})" if frames else "outfold run run.yaml"
    blocks: list[Block] = [
        f"Save these settings as run.yaml and start them with “{command}”. The same "
        "data, settings and versions give the same result.",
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


def recipe_chapter(trained: "TrainingResult") -> Chapter:
    recipe, used = trained.ensemble.recipe, trained.ensemble.columns
    parts = [(p.candidate.name, p.weight, p.stage + 1, p.seeds) for p in recipe.members]
    frame = pd.DataFrame(parts, columns=["model", "weight", "stages", "seeds"])
    caption = "Training with “--refit MODEL” fits just this on new data, without the search."
    unused = dict.fromkeys(trained.problem.features.columns.difference(used), "not selected")
    return Chapter(
        "repeat",
        "The recipe",
        [Grid("Members", frame, caption)],
        summary={"features": {"used": used, "dropped": trained.problem.dropped | unused}},
        documents={"recipe": recipe},
    )
