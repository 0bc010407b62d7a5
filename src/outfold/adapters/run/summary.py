"""From a flow's chapters to its summary and its tables."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.findings import Finding
from outfold.report.blocks import Chapter, answer_of, verdict_of


def findings_of(chapters: Sequence[Chapter]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(finding for chapter in chapters for finding in chapter.findings))


def findings_in(summary: Mapping[str, Any]) -> list[Finding]:
    """Those of a summary that was stored."""
    return [
        Finding(**each | {"columns": tuple(each["columns"]), "rows": tuple(each["rows"])})
        for each in summary.get("findings", ())
    ]


def tables_of(chapters: Sequence[Chapter]) -> dict[str, pd.DataFrame]:
    """The chapters' own tables, and one of every finding."""
    columns = ["code", "status", "message", "columns", "value", "threshold"]
    findings = pd.DataFrame(plain(findings_of(chapters)), columns=columns)
    own = {name: frame for chapter in chapters for name, frame in chapter.tables.items()}
    return own | {"findings": findings}


def summarise(flow: str, chapters: Sequence[Chapter], rows: int | None) -> dict[str, Any]:
    summary: dict[str, Any] = {"flow": flow, "rows": rows}
    for chapter in chapters:
        summary.update(chapter.summary)
    summary |= {"answer": answer_of(chapters), "verdict": verdict_of(chapters)}
    return plain(summary | {"findings": findings_of(chapters)})


def as_json(value: Any, ascii_only: bool = False) -> str:
    return json.dumps(plain(value), indent=2, ensure_ascii=ascii_only, allow_nan=False) + "\n"


def table_json(frame: pd.DataFrame) -> str:
    """In the form that MLflow's UI shows as a table."""
    return frame.to_json(orient="split", index=False, date_format="iso")


def plain(value: Any) -> Any:
    """Only what strict JSON can hold, so a number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    match value:
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case bytes():
            return f"{len(value):,} bytes"
        case None | str() | int():
            return value
    return str(value)
