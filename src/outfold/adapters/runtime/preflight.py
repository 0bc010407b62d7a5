"""What can be refused before any server starts. A table that is read here is not read again."""

from typing import Any

from outfold.adapters.runtime import workspace
from outfold.adapters.runtime.inputs import Held
from outfold.adapters.runtime.output import (
    REPORT,
    SUMMARY,
    check_apart,
    check_output,
    check_predictions_file,
    check_writable,
    model_folders,
)
from outfold.core.settings.flows import MODEL_KEYS, FlowEntry
from outfold.core.settings.mining import ClusterSettings, RulesSettings
from outfold.core.settings.production import LifecycleSettings
from outfold.core.settings.runs import RunSettings
from outfold.core.settings.target import TargetSettings
from outfold.core.settings.train import TrainSettings
from outfold.data.reading import read_table
from outfold.data.sources.address import check_source, is_url, real_path, refuse_secret
from outfold.data.table import Table
from outfold.data.targets import build_problem
from outfold.serving.folder import check_intact

# Beyond this, trying the settings on the table twice would cost more than a server's start.
_SMALL_CELLS = 5_000_000


def check_locations(entry: FlowEntry, settings: RunSettings, held: Held) -> None:
    named = (getattr(settings, key, None) for key in (*entry.tables, "suite"))
    inputs = [source for source in named if source is not None and source not in held.frames]
    for source in inputs:
        check_source(source)
    for key in (*MODEL_KEYS, "dask"):
        refuse_secret(key, getattr(settings, key, None))
    models = model_folders(*(getattr(settings, key, None) for key in MODEL_KEYS))
    for model in models:
        check_intact(model)
    names = [SUMMARY, REPORT, *entry.outputs]
    if predictions := getattr(settings, "predictions", None):
        check_predictions_file(predictions, [*inputs, *models], clusters=False)
        names.remove("predictions.csv")
    if settings.out:
        check_writable(real_path(settings.out))
        # A model may take the place of the one that it was made from.
        check_apart(settings.out / SUMMARY, models)
        for name in names:
            check_apart(settings.out / name, inputs)
        check_output(settings.out, names)
    workspace.check_usable()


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
        from outfold.analysis.mining.inputs import baskets_of, columns_of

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
    from outfold.learn.training import check_settings
    from outfold.serving.targets import build_problems, for_further_target

    problem, *further = build_problems(table, settings)
    check_settings(problem, settings)
    for other in further:
        check_settings(other, for_further_target(settings, other.target.name))
