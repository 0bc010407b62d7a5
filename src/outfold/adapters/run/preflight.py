"""What can be refused before any server starts. A table that is read here is not read again."""

from collections.abc import Container
from functools import cache
from pathlib import Path
from typing import Any

from outfold.adapters import workspace
from outfold.adapters.run import output
from outfold.adapters.run.inputs import InMemoryInputs
from outfold.adapters.run.series import check_series
from outfold.core.errors import InputError
from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.settings import runs
from outfold.core.settings.analysis import BasketSettings
from outfold.core.settings.data import ColumnSettings, ReadSettings, TargetSettings
from outfold.core.settings.flows import MODEL_KEYS, FlowEntry
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.data.reading import read_table
from outfold.data.related.headers import check_named_columns
from outfold.data.sources.address import check_source, is_url, pinned, real_path, refuse_secret
from outfold.data.table import Table
from outfold.data.targets import build_problem
from outfold.serving.folder import check_intact

# Beyond this, trying the settings on the table twice would cost more than a server's start.
_SMALL_CELLS = 5_000_000
# MLflow takes no longer name, so the run would wait for `sync` for ever.
_LONGEST_NAME = 500


def check_task(settings: runs.RunSettings) -> None:
    """Refuse settings that the problem type does not support."""
    if not isinstance(settings, runs.TrainSettings) or (task := settings.task) is None:
        return
    supports = PROBLEM_TYPES[task].supports
    reviewed = supports("model_review")
    if (settings.against and not reviewed) or (settings.also and not supports("further_targets")):
        raise InputError(f"A {task} cannot have against or also. Leave them out.")
    if isinstance(settings, runs.LifecycleSettings) and not reviewed:
        raise InputError(
            f"A {task} has no score to monitor, so it can have no life cycle. Use `outfold train "
            "--register` and `outfold promote` instead."
        )


def check_locations(entry: FlowEntry, settings: runs.RunSettings, held: InMemoryInputs) -> None:
    check_task(settings)
    for key, name in settings.model_dump(include={"experiment", "register_as"}).items():
        if name and (name.isspace() or len(name) > _LONGEST_NAME):
            raise InputError(
                f"The setting {key!r} needs a name of 1 to {_LONGEST_NAME} characters."
            )
    named = [getattr(settings, key, None) for key in (*entry.tables, "suite")]
    named += getattr(settings, "related_sources", ())
    inputs = [source for source in named if source is not None and source not in held.frames]
    for source in inputs:
        check_source(source)
    for key in (*MODEL_KEYS, "dask"):
        refuse_secret(key, getattr(settings, key, None))
    models = output.model_folders(*(getattr(settings, key, None) for key in MODEL_KEYS))
    for model in models:
        if isinstance(model, Path):  # one in a store is checked when it is downloaded
            check_intact(model)
    names = [output.SUMMARY, output.REPORT, *entry.outputs]
    if predictions := getattr(settings, "predictions", None):
        ids = len(getattr(settings, "id", ()))
        output.check_predictions_file(predictions, [*inputs, *models], False, ids)
        names.remove("predictions.csv")
    if isinstance(settings.out, Path):
        output.check_writable(real_path(settings.out))
    if settings.out:
        # A model may take the place of the one that it was made from.
        output.check_apart(settings.out / output.SUMMARY, models)
        for name in names:
            output.check_apart(settings.out / name, inputs)
        output.check_output(settings.out, names)
    workspace.check_usable()


def with_pinned_versions(
    entry: FlowEntry, settings: runs.RunSettings, frames: Container[str] = ()
) -> runs.RunSettings:
    """Each Delta table at one version for the whole run, which the logged settings then repeat."""
    pin = cache(lambda source: source if source in frames else pinned(source))
    changed: dict[str, Any] = {
        key: pin(source) for key in entry.tables if (source := getattr(settings, key))
    }
    for name, table in getattr(settings, "related", {}).items():
        changed.setdefault("related", {})[name] = table.model_copy(update={"data": pin(table.data)})
    return settings.model_copy(update=changed)


def check_columns(settings: Any, held: InMemoryInputs) -> None:
    """For the flows that read a whole table by guessing. The others stream, or follow a model."""
    if isinstance(settings, runs.ForecastSettings):
        check_series(settings, held)
    if not isinstance(settings, TargetSettings | runs.ClusterSettings | runs.RulesSettings):
        return
    data = getattr(settings, "data", "")
    # A database is left to the flow, which tries again when the connection drops.
    if is_url(data) or isinstance(settings, runs.LifecycleSettings):
        return
    table = held.tables[data] = read_table(held.frames.get(data, data), settings.part(ReadSettings))
    if isinstance(settings, runs.TrainSettings) and settings.related:
        # Other settings may name features that do not exist yet.
        table.find(settings.target, "--target")
        check_named_columns(table, settings, lambda source: held.frames.get(source, source))
    elif isinstance(settings, TargetSettings):
        _check_target(table, settings)
    elif table.frame.size <= _SMALL_CELLS:
        from outfold.analysis.mining.inputs import baskets_of, columns_of

        if isinstance(settings, runs.RulesSettings):
            baskets_of(table, settings.part(BasketSettings))
        else:
            columns_of(table, settings.part(ColumnSettings))


def _check_target(table: Table, settings: TargetSettings) -> None:
    table.find(settings.target, "--target")
    for name in getattr(settings, "structure", ()):
        table.find(name, "--group, --time or --coordinates")
    for name in getattr(settings, "audit", ()):
        table.find(name, "--audit")
    if table.frame.size > _SMALL_CELLS:
        return
    target = settings.part(TargetSettings)
    if not isinstance(settings, runs.TrainSettings):
        build_problem(table, target, getattr(settings, "reserved", ()))
        return
    from outfold.learn.targets import build_problems
    from outfold.learn.training import check_settings

    problem, *further = build_problems(table, target, settings.also, settings.part(FoldSettings))
    check_settings(problem, settings.part(SearchSettings))
    for other in further:
        check_settings(other, settings.for_further_target(other.target.name).part(SearchSettings))
