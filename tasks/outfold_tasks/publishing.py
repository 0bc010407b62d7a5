"""The last task of every flow: chapters become a summary, a report and an MLflow run."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from outfold.adapters import workspace
from outfold.adapters.result import Result
from outfold.adapters.run.current import Run, current_run
from outfold.adapters.run.output import REPORT, SUMMARY, deliver
from outfold.adapters.run.repeats import config_of, repeat_findings
from outfold.adapters.run.summary import as_json, findings_of, summarise, table_json, tables_of
from outfold.adapters.tracking.internals import table_tags
from outfold.adapters.tracking.registry_changes import reporting_changes
from outfold.adapters.tracking.run_logging import log_run, register_model, run_location
from outfold.adapters.tracking.run_metadata import commit_of, describe_tables, fill_record
from outfold.adapters.tracking.store import TrackingError, UnusableStoreError
from outfold.analysis.drift.sampling import Sample
from outfold.core.gates import GateError, failed_gates
from outfold.core.ownership.changes import mark
from outfold.core.stores import Place
from outfold.data.table import Table
from outfold.data.writing import write_table
from outfold.report.blocks import Chapter
from outfold.report.chapters.repeat import repeat_chapter, with_repeat_caveat
from outfold.report.page import render_page
from outfold.serving.folder import write_model
from outfold.serving.model import Model
from outfold.serving.versions import installed_versions
from outfold_tasks.stage import stage

_STACK = ("prefect", "mlflow", "great-expectations")


def publish(
    chapters: Sequence[Chapter],
    tables: Sequence[Table | Sample] = (),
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
    tables: Sequence[Table | Sample],
    model: Model | None,
    gates: Collection[str],
) -> Result:
    run = current_run()
    record = run.record
    record.datasets = describe_tables(run.flow, tables)
    config, repeated = config_of(run, chapters), repeat_findings(run)
    record.datasets += describe_tables(run.flow, list(run.related.values()))
    versions, commit = installed_versions(*_STACK), commit_of(record)
    repeat = repeat_chapter(config, record.datasets, versions, commit, run.seconds, repeated)
    chapters = [*with_repeat_caveat(chapters, repeated), repeat]
    summary = summarise(run.flow, chapters, record.datasets[0]["rows"] if record.datasets else None)
    verdict = summary.get("drift", {}).get("verdict")
    summary["failed_gates"] = failed_gates(findings_of(chapters), verdict, gates)
    fill_record(record, chapters, summary)

    # A model that failed a gate never takes the place of one that passed.
    model_name = "refused-model" if record.failure else "model"
    if model:
        write_model(model, tables[0].frame, run.outputs / model_name)
    html = render_page(_title(run.flow, tables, model), chapters)
    written = _write_files(run, chapters, html, summary | run_location(record))
    mark(run.folder, [*written, run.outputs / model_name] if model else written)
    record.tags |= table_tags(f"{name}.json" for name in tables_of(chapters))

    with reporting_changes():
        out = _log_and_deliver(run)
    summary = json.loads((run.outputs / SUMMARY).read_text(encoding="utf-8"))
    return Result.of(chapters, summary, html, out, out / model_name if model else None)


def _title(flow: str, tables: Sequence[Table | Sample], model: Model | None) -> str:
    about = tables[:1] if flow in ("train", "lifecycle") else tables
    named = [table.name for table in about if not str(table.source).startswith("DataFrame")]
    if flow == "train" and model and model.target:
        return f"Predicting {model.target.name}" + (f" from {named[0]}" if named else "")
    return flow.capitalize() + (f": {' and '.join(dict.fromkeys(named))}" if named else "")


def _write_files(run: Run, chapters: Sequence[Chapter], html: str, summary: Any) -> list[Path]:
    texts = {run.outputs / REPORT: html, run.outputs / SUMMARY: as_json(summary)}
    frames = {run.outputs / name: frame for c in chapters for name, frame in c.files.items()}
    for chapter in chapters:
        texts |= {run.extras / f"{k}.json": as_json(v) for k, v in chapter.documents.items()}
    for name, frame in tables_of(chapters).items():
        texts[run.extras / f"{name}.json"] = table_json(frame)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    for path, frame in frames.items():
        write_table([frame], path)
    return [*texts, *frames]


def _log_and_deliver(run: Run) -> Place:
    """The registry changes last, and not at all if the results cannot be delivered."""
    out = None
    try:
        log_run(run.record, run.folder)
        out = _deliver(run)
        register_model(run.record, run.folder)
    except TrackingError as error:
        out = out or _deliver(run)
        run.record.state = "waiting"
        run.record.save(run.folder)
        when = "that is mended" if isinstance(error, UnusableStoreError) else "MLflow is back"
        raise TrackingError(
            f"{error} The results are safe in {out}. Once {when}, `outfold sync` logs them."
        ) from None
    return out


def _deliver(run: Run) -> Place:
    out = run.settings.out or workspace.results_folder(f"{run.flow}-{run.folder.name[:8]}")
    deliver(run.outputs, out)
    run.record.out = str(out.absolute())
    return out
