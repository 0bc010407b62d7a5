"""What a model is to learn from a table: its target, and any further ones."""

from collections.abc import Collection
from dataclasses import replace

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.settings.train import TrainSettings
from outfold.data.schema import Schema
from outfold.data.table import Table
from outfold.data.targets import build_problem
from outfold.learn.targets import with_queries


def build_problems(table: Table, settings: TrainSettings) -> list[Problem]:
    """One for each target, the main one first. No target is a feature of another."""
    names = [table.find(settings.target, "--target")]
    names += [table.find(name, "--also") for name in settings.also]
    if len(set(names)) < len(names):
        raise InputError("A target is named twice in --target and --also. Name each once.")
    problems = []
    for name in names:
        others = [other for other in names if other != name]
        own = settings if name == names[0] else for_further_target(settings, name)
        own = own.model_copy(update={"drop": (*own.drop, *others)})
        problem = with_queries(build_problem(table, own, own.reserved), own.group)
        problems.append(replace(problem, dropped=problem.dropped | dict.fromkeys(others, "target")))
    return problems


def stored_schema(schema: Schema, used: Collection[str], dropped: Collection[str]) -> Schema:
    """A column's format holds some of its values, so it is stored only for a column in use.

    That of an identifier holds none, and lets a short batch be matched with its labels.
    """
    return schema.select(
        name
        for name, kind in schema.types.items()
        if name in used or (kind == "identifier" and name not in dropped)
    )


def for_further_target(settings: TrainSettings, name: str) -> TrainSettings:
    """Without the settings that speak of the main target's values."""
    unset = dict.fromkeys(("task", "positive", "metric", "costs", "replay"))
    return settings.model_copy(update=unset | {"target": name})
