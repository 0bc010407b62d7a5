"""What MLflow is told about a finished run: its datasets, metrics, tags and candidates."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from outfold.adapters.run.record import RunRecord
from outfold.adapters.run.summary import findings_of
from outfold.adapters.tracking.runs import as_markdown
from outfold.analysis.drift.sampling import Sample
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.data.table import Table
from outfold.report.blocks import Chapter

_KINDS = {"number": "double", "boolean": "boolean", "datetime": "datetime"}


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


def description_tags(verdict: Sequence[str], findings: Sequence[Finding]) -> dict[str, str]:
    raised = [finding for finding in findings if finding.raised]
    return {
        "outfold.warnings": ",".join(sorted({finding.code for finding in raised})) or "none",
        "mlflow.note.content": as_markdown([*verdict, *(f"Warning: {f.message}" for f in raised)]),
    }


def fill_record(record: RunRecord, chapters: Sequence[Chapter], summary: Mapping[str, Any]) -> None:
    raised = [finding for finding in findings_of(chapters) if finding.raised]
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
    record.metrics |= {"warnings": len(raised), "seconds": time.time() - record.started}
    record.tags["outfold.gates"] = "failed" if failed else "passed"
    record.tags |= description_tags([*filter(None, [record.failure]), *summary["verdict"]], raised)
    record.candidates = [
        {
            "name": entry["model"],
            "metrics": {summary["score"]["metric"]: entry["value"], "seconds": entry["seconds"]},
        }
        for entry in summary.get("leaderboard", ())
    ]
