"""What MLflow is told about a finished run: its datasets, metrics, tags and candidates."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from outfold.adapters.git import Commit
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking.runs import DESCRIPTION_TAG, as_markdown
from outfold.analysis.drift.sampling import Sample
from outfold.core.errors import listing
from outfold.core.rounding import metric_label, number
from outfold.data.table import Table
from outfold.report.blocks import Chapter

_KINDS = {"number": "double", "boolean": "boolean", "datetime": "datetime"}
_LABELS = {"warned": "Warning", "failed": "Failed"}
_GIT = "mlflow.source.git."


def describe_tables(flow: str, tables: Sequence[Table | Sample]) -> list[dict[str, Any]]:
    return [
        {
            "name": table.name,
            "source": str(table.source),
            "fingerprint": table.fingerprint,
            "rows": len(table),
            "context": "training" if position == 0 and flow == "train" else "input",
            "columns": [
                {"name": name, "type": _KINDS.get(kind, "string")}
                for name, kind in table.schema.types.items()
            ],
        }
        for position, table in enumerate(tables)
    ]


def commit_tags(commit: Commit | None) -> dict[str, str]:
    """Under MLflow's own names, so that its UI shows them."""
    if commit is None:
        return {}
    values = asdict(commit) | {"dirty": str(commit.dirty).lower()}
    return {_GIT + key: value for key, value in values.items()}


def commit_of(record: RunRecord) -> dict[str, Any] | None:
    tags = {k.removeprefix(_GIT): v for k, v in record.tags.items() if k.startswith(_GIT)}
    return {**tags, "dirty": tags["dirty"] == "true"} if tags else None


def outcome_of(
    summary: Mapping[str, Any], failure: str | None = None
) -> tuple[dict[str, float], dict[str, str]]:
    """The metrics and tags that restate the summary, and so must change whenever it does."""
    raised = [each for each in summary["findings"] if each["status"] in _LABELS]
    told = [*summary["verdict"], *filter(None, [failure])]
    told += [f"{_LABELS[f['status']]}: {f['message']}" for f in raised if f["message"] not in told]
    tags = {
        "outfold.warnings": ",".join(sorted({each["code"] for each in raised})) or "none",
        DESCRIPTION_TAG: as_markdown(told),
        # No metric or tag is among the default columns of a list of runs, but the source is.
        "mlflow.source.name": headline(summary) or f"outfold {summary['flow']}",
    }
    if answer := summary.get("answer"):
        tags["outfold.answer"] = answer["reply"]
    return {"warnings": len(raised)}, tags


def headline(summary: Mapping[str, Any]) -> str:
    """A run's decision or drift verdict, and its score. The column shows only the first word."""
    drift = summary.get("drift", {})
    verdict = summary.get("lifecycle", {}).get("decision") or drift.get("verdict")
    scores = {
        "": summary.get("score") or summary.get("update") or drift.get("realised_score"),
        "expected ": drift.get("expected_score"),
    }
    figures = [
        f"{number(score['value'])} ({kind}{metric_label(score['metric'])})"
        for kind, score in scores.items()
        if score and score["value"] is not None
    ]
    return ", ".join(filter(None, ["no drift" if verdict == "none" else verdict, *figures[:1]]))


def fill_record(record: RunRecord, chapters: Sequence[Chapter], summary: Mapping[str, Any]) -> None:
    if failed := summary["failed_gates"]:
        # A life cycle has the setting too, but its challenger is registered by another run.
        name = record.register if summary["flow"] == "train" else None
        refused = f", so the model was not registered as {name!r}" if name else ""
        record.failure, record.register = f"The run failed on {listing(failed)}{refused}.", None
    for chapter in chapters:
        record.metrics |= {
            name: float(value) for name, value in chapter.metrics.items() if value is not None
        }
        record.tags |= chapter.tags
    metrics, tags = outcome_of(summary, record.failure)
    record.metrics |= metrics | {"seconds": time.time() - record.started}
    record.tags |= tags | {"outfold.gates": "failed" if failed else "passed"}
    record.candidates = [
        {
            "name": entry["model"],
            "metrics": {summary["score"]["metric"]: entry["value"], "seconds": entry["seconds"]},
        }
        for entry in summary.get("leaderboard", ())
    ]
