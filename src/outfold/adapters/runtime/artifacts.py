"""A run's chapters as files: for the output folder, and for MLflow alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from outfold.adapters.runtime.output import REPORT, SUMMARY
from outfold.adapters.runtime.run import Run
from outfold.adapters.runtime.summary import as_json, tables_of
from outfold.data.writing import write_table
from outfold.report.blocks import Chapter


def write_artifacts(
    run: Run, chapters: Sequence[Chapter], html: str, summary: Mapping[str, Any]
) -> None:
    (run.outputs / REPORT).write_text(html, encoding="utf-8")
    (run.outputs / SUMMARY).write_text(as_json(summary), encoding="utf-8")
    for chapter in chapters:
        for name, frame in chapter.files.items():
            write_table([frame], run.outputs / name)
        for name, document in chapter.documents.items():
            (run.extras / f"{name}.json").write_text(as_json(document), encoding="utf-8")
    for name, frame in tables_of(chapters).items():
        frame.to_json(run.extras / f"{name}.json", orient="split", index=False, date_format="iso")
