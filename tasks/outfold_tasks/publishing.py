"""The last task of every flow: chapters become a summary, a report and an MLflow run."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from outfold.adapters.runtime import workspace
from outfold.adapters.runtime.artifacts import write_artifacts
from outfold.adapters.runtime.gates import GateError, failed_gates, misspelt_gates
from outfold.adapters.runtime.output import SUMMARY, deliver
from outfold.adapters.runtime.result import Result
from outfold.adapters.runtime.run import Run, current_run
from outfold.adapters.runtime.summary import findings_of, summarise, tables_of
from outfold.adapters.tracking.changes import reporting_changes
from outfold.adapters.tracking.describing import Described, describe_tables, fill_record
from outfold.adapters.tracking.internals import table_tags
from outfold.adapters.tracking.locate import open_model
from outfold.adapters.tracking.run_logging import log_run, register_model, run_location
from outfold.adapters.tracking.store import TrackingError, UnusableStoreError
from outfold.report.blocks import Chapter
from outfold.report.chapters.repeat import repeat_chapter
from outfold.report.page import render_page
from outfold.serving.folder import write_model
from outfold.serving.model import Model
from outfold.serving.versions import installed_versions
from outfold_tasks.stage import stage

_STACK = ("prefect", "mlflow", "great-expectations")


def publish(
    chapters: Sequence[Chapter],
    tables: Sequence[Described] = (),
    model: Model | None = None,
    gates: Collection[str] = (),
) -> Result:
    """Write and log everything, then raise `GateError` if the result must not be used.

    A model goes with the table that it was trained on, which comes first.
    """
    run = current_run()
    result = write_and_log(chapters, tables, model, (*run.settings.fail_on, *gates))
    if result["failed_gates"]:
        raise GateError(str(run.record.failure), result)
    return result


@stage("Writing the report and logging the run")
def write_and_log(
    chapters: Sequence[Chapter],
    tables: Sequence[Described],
    model: Model | None,
    gates: Collection[str],
) -> Result:
    run = current_run()
    record = run.record
    record.datasets = describe_tables(run.flow, tables)
    config = _config(run, chapters)
    versions = installed_versions(*_STACK)
    repeat = repeat_chapter(config, record.datasets, versions, run.seconds)
    misspelt = misspelt_gates(run.settings.fail_on, findings_of(chapters))
    chapters = [*chapters, replace(repeat, findings=misspelt)]
    summary = summarise(run.flow, chapters, record.datasets[0]["rows"] if record.datasets else None)
    summary["failed_gates"] = failed_gates(summary, gates)
    fill_record(record, chapters, summary)

    # A model that failed a gate never takes the place of one that passed.
    model_name = "refused-model" if record.failure else "model"
    if model:
        write_model(model, tables[0].frame, run.outputs / model_name)
    html = render_page(_title(run.flow, tables, model), chapters)
    write_artifacts(run, chapters, html, summary | run_location(record))
    record.tags |= table_tags(f"{name}.json" for name in tables_of(chapters))

    with reporting_changes():
        out = _log_and_deliver(run)
    summary = json.loads((run.outputs / SUMMARY).read_text(encoding="utf-8"))
    return Result.of(chapters, summary, html, out, out / model_name if model else None, open_model)


def _title(flow: str, tables: Sequence[Described], model: Model | None) -> str:
    about = tables[:1] if flow in ("train", "lifecycle") else tables
    named = [table.name for table in about if not str(table.source).startswith("DataFrame")]
    if flow == "train" and model and model.target:
        return f"Predicting {model.target.name}" + (f" from {named[0]}" if named else "")
    return flow.capitalize() + (f": {' and '.join(dict.fromkeys(named))}" if named else "")


def _config(run: Run, chapters: Sequence[Chapter]) -> dict[str, Any]:
    """The settings that repeat the run. Under a budget they say where the clock cut it."""
    config = {"flow": run.flow} | run.settings.model_dump(mode="json", exclude_defaults=True)
    for chapter in chapters:
        if config.get("budget") and "replay" in chapter.summary:
            config["replay"] = dict(chapter.summary["replay"])
    return config


def _log_and_deliver(run: Run) -> Path:
    """The registry changes last, and not at all if the results cannot be delivered."""
    try:
        log_run(run.record, run.folder)
    except TrackingError as error:
        raise _left_for_sync(run, _deliver(run), error) from None
    out = _deliver(run)
    try:
        register_model(run.record, run.folder)
    except TrackingError as error:
        raise _left_for_sync(run, out, error) from None
    return out


def _deliver(run: Run) -> Path:
    out = run.settings.out or workspace.results_folder(f"{run.flow}-{run.folder.name[:8]}")
    deliver(run.outputs, out)
    run.record.out = str(out.absolute())
    return out


def _left_for_sync(run: Run, out: Path, error: TrackingError) -> TrackingError:
    run.record.state = "waiting"
    run.record.save(run.folder)
    when = "that is mended" if isinstance(error, UnusableStoreError) else "MLflow is back"
    return TrackingError(
        f"{error} The results are safe in {out}. Once {when}, `outfold sync` logs them."
    )
