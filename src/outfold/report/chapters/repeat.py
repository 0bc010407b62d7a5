"""What it takes to get this run's result again."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from outfold.core.findings import Finding
from outfold.report.blocks import Block, Chapter, Code, Grid

if TYPE_CHECKING:
    from outfold.learn.trained import TrainingResult


def repeat_chapter(
    config: Mapping[str, Any],
    datasets: Sequence[Mapping[str, Any]],
    versions: Mapping[str, str],
    commit: Mapping[str, Any] | None,
    seconds: Mapping[str, float],
    findings: Sequence[Finding],
) -> Chapter:
    """`config` holds the flow's name and the settings that differ from their defaults.

    The `findings` are those of a run that is itself a repeat.
    """
    text = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    frames = [f"{key}=frame" for key, value in config.items() if str(value).startswith("DataFrame")]
    command = f"outfold.run('run.yaml', {', '.join(frames)})" if frames else "outfold run run.yaml"
    blocks: list[Block] = [
        f"Save these settings as run.yaml and start them with “{command}”. The same "
        "data, settings and versions give the same result. The repeat warns if its data has "
        "changed. It replaces no output and registers no model unless given --out or --register.",
        Code(text),
    ]
    if datasets:
        rows = [(d["name"], d["source"], d["rows"], d["fingerprint"]) for d in datasets]
        caption = "The fingerprint changes whenever the content does."
        blocks.append(Grid.of("Data", ["table", "source", "rows", "fingerprint"], rows, caption))
    software = {"Python": platform.python_version(), **versions}
    caption = "It was started outside a Git repository, so no commit is recorded."
    if commit:
        changes = "with" if commit["dirty"] else "without"
        caption = (
            f"Your repository was at commit {commit['commit']}, {changes} uncommitted changes."
        )
    blocks.append(Grid.of("Software", ["name", "version"], software.items(), caption))
    if seconds:
        frame = pd.DataFrame(seconds.items(), columns=["stage", "seconds"]).round(1)
        blocks.append(Grid("Time", frame, "Stages overlap, so these add up to more than the run."))
    metrics = {f"seconds/{name}": value for name, value in seconds.items()}
    documents = {"config": dict(config), "versions": software}
    return Chapter(
        "repeat",
        "Repeat this run",
        blocks,
        findings,
        verdict=[finding.message for finding in findings if not finding.raised],
        summary={"git": commit},
        metrics=metrics,
        documents=documents,
    )


def with_repeat_caveat(chapters: Sequence[Chapter], findings: Sequence[Finding]) -> list[Chapter]:
    """The answer was given before the run's inputs were compared with the first run's."""
    caveat = " It repeats an earlier run, but on other inputs." * any(f.raised for f in findings)
    return [
        replace(each, answer=replace(each.answer, reason=each.answer.reason + caveat))
        if each.answer
        else each
        for each in chapters
    ]


def recipe_chapter(trained: "TrainingResult") -> Chapter:
    recipe, used = trained.ensemble.recipe, trained.ensemble.columns
    parts = [(p.candidate.name, p.weight, p.stage + 1, p.seeds) for p in recipe.members]
    caption = "Training with “--refit MODEL” fits just this on new data, without the search."
    grid = Grid.of("Members", ["model", "weight", "stages", "seeds"], parts, caption)
    unused = dict.fromkeys(trained.problem.features.columns.difference(used), "not selected")
    summary = {"features": {"used": used, "dropped": trained.problem.dropped | unused}}
    return Chapter("repeat", "The recipe", [grid], summary=summary, documents={"recipe": recipe})
