"""The last task of every flow: chapters become a summary, a report and an MLflow run."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from outfold.errors import listing
from outfold.model.delivered import Model
from outfold.model.folder import write_model
from outfold.model.versions import installed_versions
from outfold.report.blocks import Chapter
from outfold.report.chapters.repeat import repeat_chapter
from outfold.report.page import render_page
from outfold.runtime import workspace
from outfold.runtime.gates import GateError, failed_gates, misspelt_gates
from outfold.runtime.output import REPORT, SUMMARY, deliver
from outfold.runtime.result import Result
from outfold.runtime.run import Run, current_run
from outfold.runtime.summary import as_json, findings_of, summarise, verdict_of
from outfold.tables.schema import Schema
from outfold.tables.writing import write_table
from outfold.tracking.logbook import log_run, whereabouts
from outfold.tracking.runs import as_markdown
from outfold.tracking.store import TrackingError
from outfold_tasks.stage import stage

# Without --out, results are kept in the workspace up to this size. MLflow keeps them all.
_KEPT_BYTES = 2**30
_STACK = ("prefect", "mlflow", "great-expectations")


class Described(Protocol):
    """A table, or a sample of one that was streamed."""

    @property
    def name(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def frame(self) -> pd.DataFrame: ...
    def __len__(self) -> int: ...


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
    record.datasets = [_dataset(table, position) for position, table in enumerate(tables)]
    config = _config(run, chapters)
    versions = installed_versions(*_STACK)
    repeat = repeat_chapter(config, record.datasets, versions, run.seconds)
    misspelt = misspelt_gates(run.settings.fail_on, findings_of(chapters))
    chapters = [*chapters, replace(repeat, findings=misspelt)]
    summary = summarise(run.flow, chapters, record.datasets[0]["rows"] if record.datasets else None)
    summary["failed_gates"] = failed_gates(summary, gates)
    _fill_record(run, chapters, summary)

    # A model that failed a gate never takes the place of one that passed.
    model_name = "refused-model" if record.failure else "model"
    if model:
        write_model(model, tables[0].frame, run.outputs / model_name)
    html = render_page(_title(run.flow, tables, model), chapters)
    _write_files(run, chapters, html, summary | whereabouts(record))

    unreachable = None
    try:
        log_run(record, run.folder)
    except TrackingError as error:
        record.state, unreachable = "waiting", error
        record.save(run.folder)
    out = _deliver(run)
    if unreachable:
        raise TrackingError(
            f"{unreachable} The results are safe in {out}. Once MLflow is back, "
            "`outfold sync` logs them."
        )
    frames = {name: frame for chapter in chapters for name, frame in chapter.tables.items()}
    frames |= {Path(name).stem: frame for c in chapters for name, frame in c.files.items()}
    return Result(
        json.loads((run.outputs / SUMMARY).read_text(encoding="utf-8")),
        verdict_of(chapters),
        findings_of(chapters),
        html,
        out,
        out / model_name if model else None,
        frames,
    )


def _title(flow: str, tables: Sequence[Described], model: Model | None) -> str:
    names = " and ".join(dict.fromkeys(table.name for table in tables))
    if flow == "train" and model and model.target:
        return f"Predicting {model.target.name} from {tables[0].name}"
    return f"{flow.capitalize()}: {names}" if names else flow.capitalize()


def _config(run: Run, chapters: Sequence[Chapter]) -> dict[str, Any]:
    """The settings that repeat the run. Under a budget they say where the clock cut it."""
    config = {"flow": run.flow} | run.settings.model_dump(mode="json", exclude_defaults=True)
    for chapter in chapters:
        if config.get("budget") and "replay" in chapter.summary:
            config["replay"] = dict(chapter.summary["replay"])
    return config


def _fill_record(run: Run, chapters: Sequence[Chapter], summary: dict[str, Any]) -> None:
    record = run.record
    raised = [finding for finding in findings_of(chapters) if finding.raised]
    if failed := summary["failed_gates"]:
        refused = (
            f", so the model was not registered as {record.register!r}" if record.register else ""
        )
        record.failure, record.register = f"The run failed on {listing(failed)}{refused}.", None
    for chapter in chapters:
        record.metrics |= {
            name: float(value) for name, value in chapter.metrics.items() if value is not None
        }
        record.tags |= chapter.tags
    record.metrics |= {"warnings": len(raised), "seconds": time.time() - record.started}
    description = [*summary["verdict"], *(f"Warning: {finding.message}" for finding in raised)]
    record.tags |= {
        "outfold.gates": "failed" if failed else "passed",
        "outfold.warnings": ",".join(sorted({finding.code for finding in raised})) or "none",
        "mlflow.note.content": as_markdown(
            [record.failure, *description] if record.failure else description
        ),
    }
    record.candidates = [
        {
            "name": entry["model"],
            "metrics": {summary["score"]["metric"]: entry["value"], "seconds": entry["seconds"]},
        }
        for entry in summary.get("leaderboard", ())
    ]


def _write_files(run: Run, chapters: Sequence[Chapter], html: str, summary: dict[str, Any]) -> None:
    (run.outputs / REPORT).write_text(html, encoding="utf-8")
    (run.outputs / SUMMARY).write_text(as_json(summary), encoding="utf-8")
    findings = {"columns": ["code", "status", "message", "columns", "value", "threshold"]}
    findings["data"] = [[each[key] for key in findings["columns"]] for each in summary["findings"]]  # type: ignore[misc]
    tables: dict[str, Any] = {"findings": findings}
    for chapter in chapters:
        for name, frame in chapter.files.items():
            write_table([frame], run.outputs / name)
        for name, frame in chapter.tables.items():
            tables[name] = json.loads(frame.to_json(orient="split", index=False, date_format="iso"))
        for name, document in chapter.documents.items():
            (run.extras / _json_name(name)).write_text(as_json(document), encoding="utf-8")
    for name, table in tables.items():
        (run.extras / _json_name(name)).write_text(json.dumps(table))
    # By this tag MLflow's UI knows to show these files as tables.
    logged = [{"path": _json_name(name), "type": "table"} for name in tables]
    run.record.tags["mlflow.loggedArtifacts"] = json.dumps(logged)


def _json_name(name: str) -> str:
    return f"{name.removesuffix('.json')}.json"


def _deliver(run: Run) -> Path:
    out = run.settings.out
    if out is None:
        out = workspace.folder("results") / f"{run.flow}-{run.folder.name[:8]}"
        workspace.prune(out.parent, _KEPT_BYTES)
    deliver(run.outputs, out)
    return out


def _dataset(table: Described, position: int) -> dict[str, Any]:
    kinds = {"number": "double", "boolean": "boolean", "datetime": "datetime"}
    return {
        "name": table.name,
        "source": str(table.source),
        "fingerprint": table.fingerprint,
        "rows": len(table),
        "context": "training" if position == 0 and current_run().flow == "train" else "input",
        "columns": [
            {"name": name, "type": kinds.get(kind, "string")}
            for name, kind in table.schema.types.items()
        ],
    }
