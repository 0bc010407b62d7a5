"""What can be refused before any server starts. A table that is read here is not read again."""

from pathlib import Path
from typing import Any

from outfold.model.folder import check_model_folder
from outfold.runtime.inputs import Held
from outfold.runtime.output import REPORT, SUMMARY, check_output
from outfold.settings.flows import MODEL_KEYS, FlowEntry
from outfold.settings.mining import ClusterSettings, RulesSettings
from outfold.settings.production import LifecycleSettings
from outfold.settings.runs import RunSettings
from outfold.settings.target import TargetSettings
from outfold.settings.train import TrainSettings
from outfold.tables.reading import read_table
from outfold.tables.sources.address import check_source, is_url
from outfold.tables.table import Table
from outfold.tables.targets import build_problem

# Beyond this, trying the settings on the table twice would cost more than a server's start.
_SMALL_CELLS = 5_000_000


def check_locations(entry: FlowEntry, settings: RunSettings, held: Held) -> None:
    for source in (getattr(settings, key) for key in entry.tables):
        if source is not None and source not in held.frames:
            check_source(source)
    for source in filter(None, (getattr(settings, key, None) for key in MODEL_KEYS)):
        if ":/" not in source:
            check_model_folder(Path(source).expanduser())
    if suite := getattr(settings, "suite", None):
        check_source(suite)
    if settings.out:
        check_output(settings.out, (SUMMARY, REPORT, *entry.outputs))


def check_columns(settings: Any, held: Held) -> None:
    """For the flows that read a whole table by guessing. The others stream, or follow a model."""
    if not isinstance(settings, TargetSettings | ClusterSettings | RulesSettings):
        return
    chosen: Any = settings
    # A database is left to the flow, which tries again when the connection drops.
    if is_url(chosen.data) or isinstance(settings, LifecycleSettings):
        return
    table = held.tables[chosen.data] = read_table(held.frames.get(chosen.data, chosen.data), chosen)
    if isinstance(settings, TargetSettings):
        _check_target(table, settings)
    elif table.frame.size <= _SMALL_CELLS:
        from outfold.mining.inputs import baskets_of, columns_of

        (baskets_of if isinstance(settings, RulesSettings) else columns_of)(table, chosen)


def _check_target(table: Table, settings: TargetSettings) -> None:
    table.find(settings.target, "--target")
    for name in getattr(settings, "structure", ()):
        table.find(name, "--group, --time or --coordinates")
    if table.frame.size > _SMALL_CELLS:
        return
    if not isinstance(settings, TrainSettings):
        build_problem(table, settings, getattr(settings, "reserved", ()))
        return
    from outfold.engine.run import check_settings
    from outfold.model.targets import build_problems, for_further_target

    problem, *further = build_problems(table, settings)
    check_settings(problem, settings)
    for other in further:
        check_settings(other, for_further_target(settings, other.target.name))
