"""Holding MLflow's metrics, tags and description, and the report, to a run's summary."""

import html
import json
import re
import tempfile
from pathlib import Path

import pytest

from outfold.core.rounding import number

# Where the summary keeps each fact that MLflow has too.
METRICS = {
    "score": ("score.value", "update.value"),
    "score_low": ("score.low",),
    "score_high": ("score.high",),
    "baseline": ("score.baseline",),
    "training_score": ("drift.cross_validated_score.value",),
    "expected_score": ("drift.expected_score.value",),
    "realised_score": ("drift.realised_score.value",),
    "gain": ("lifecycle.comparison.gain",),
}
TAGS = {
    "outfold.flow": "flow",
    "outfold.answer": "answer.reply",
    "outfold.drift": "drift.verdict",
    "outfold.decision": "lifecycle.decision",
    "outfold.champion": "lifecycle.champion",
    "prefect.flow_run_id": "prefect_run_id",
    "prefect.flow_run_url": "prefect_run_url",
}


def entry(summary, path):
    for key in path.split("."):
        summary = (summary or {}).get(key)
    return summary


def assert_one_value(summary, terminal=None):
    from outfold.adapters.tracking.store import connect

    run = connect().get_run(summary["run_id"]).data
    with tempfile.TemporaryDirectory() as place:
        logged, page, table = (
            Path(connect().download_artifacts(summary["run_id"], name, place)).read_text("utf-8")
            for name in ("summary.json", "report.html", "findings.json")
        )
    assert json.loads(logged) == summary
    findings = [
        [each[key] for key in ("code", "status", "message")] for each in summary["findings"]
    ]
    assert [row[:3] for row in json.loads(table)["data"]] == findings

    for name, paths in METRICS.items():
        told = next((v for path in paths if (v := entry(summary, path)) is not None), None)
        assert run.metrics.get(name) == (told and pytest.approx(told)), name
    for name, each in summary.get("scores", {}).items():
        assert run.metrics[name] == pytest.approx(each["value"]), name
    for name, path in TAGS.items():
        assert run.tags.get(name) == (None if (told := entry(summary, path)) is None else str(told))
    raised = [each for each in summary["findings"] if each["status"] in ("warned", "failed")]
    assert run.metrics["warnings"] == len(raised)
    assert set(run.tags["outfold.warnings"].split(",")) == ({f["code"] for f in raised} or {"none"})
    assert (run.tags["outfold.gates"] == "failed") == bool(summary["failed_gates"])

    description = html.unescape(run.tags["mlflow.note.content"])
    report = " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())
    opening = f"{summary['answer']['question']} {summary['answer']['reply'].capitalize()}."
    assert description.startswith(opening) and summary["verdict"][0].startswith(opening)
    sentences = [*summary["verdict"], *(each["message"] for each in raised)]
    figures = ("score.value", "update.value", "drift.realised_score.value")
    sentences += [number(value) for path in figures if (value := entry(summary, path))]
    for text in (description, report, *filter(None, [terminal])):
        absent = [each for each in sentences if each not in text]
        assert not absent, absent
