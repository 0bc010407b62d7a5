"""What the terminal says at the end: the verdict, the warnings, and what to do next."""

import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from outfold.adapters.terminal import printable
from outfold.core.gates import GateError

if TYPE_CHECKING:
    import pandas as pd

    from outfold.adapters.result import Result
    from outfold.core.stores import Place

# More would push the verdict off the screen.
_MAX_WARNINGS = 8
_COLOURS = {"Warning": "\x1b[33m", "Failed": "\x1b[31m"}


def tell(work: Callable[[], "Result"], as_json: bool) -> None:
    """Run `work` and print its result, even one that failed a gate."""
    try:
        result = work()
    except GateError as error:
        if error.result is not None:
            _show(error.result, as_json)
        raise
    _show(result, as_json)


def _show(result: "Result", as_json: bool) -> None:
    from outfold.adapters.run import summary

    if as_json:
        print(summary.as_json(result.summary, ascii_only=True), end="", flush=True)
        return
    if result["flow"] == "check":
        print(_aligned(result.tables["columns"]), end="\n\n")
    for sentence in result.verdict:
        print(_wrapped(sentence))
    warnings = [finding for finding in result.warnings if finding.message not in result.verdict]
    if warnings:
        print()
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for finding in warnings[:_MAX_WARNINGS]:
        label = "Failed" if finding.status == "failed" else "Warning"
        text = _wrapped(f"{label} ({finding.code}): {finding.message}", indent="  ")
        print(text.replace(label, f"{_COLOURS[label]}{label}\x1b[0m", 1) if colour else text)
    if len(warnings) > _MAX_WARNINGS:
        print(f"{len(warnings) - _MAX_WARNINGS} more warnings are in the report, and in --json.")
    if places := _places(result):
        print()
    for label, place in places.items():
        print(printable(f"{label + ':':<11} {place}"))
    sys.stdout.flush()


def _places(result: "Result") -> dict[str, str]:
    if result.report is None:
        return {}
    places = {
        "Report": _short(result.report),
        "MLflow": f"outfold ui  (experiment {result['experiment']!r})",
    }
    if result["tracking_uri"].startswith("http"):
        places["MLflow"] = result["run_url"]
    if "forecast" in result.tables:
        places = {"Forecast": _short(result.report.with_name("forecast.csv")), **places}
    model = result.summary.get("model_uri")
    if registered := result.summary.get("registered"):
        model = places["Registered"] = f"models:/{registered['name']}/{registered['version']}"
    if result.model_path and not result["failed_gates"]:
        # The workspace keeps only the latest results as folders, but MLflow keeps them all.
        place = _short(result.model_path) if result.lasting else str(model)
        places["Next"] = f"outfold predict {shlex.quote(place)} NEW_DATA --out predictions.csv"
    return places


def _aligned(frame: "pd.DataFrame") -> str:
    from outfold.report.grids import cells_of

    cells = cells_of(frame)
    rows = [
        [printable(" ".join(cell.split())) for cell in row] for row in (cells.header, *cells.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if numeric else str.ljust for numeric in cells.numeric]
    lines = [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in (*lines, cells.note)).rstrip()


def _short(path: "Place") -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _wrapped(text: str, indent: str = "") -> str:
    """A log is searched by line, so only a terminal's lines are broken."""
    if not sys.stdout.isatty():
        return printable(text)
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.fill(printable(text), width, subsequent_indent=indent, break_on_hyphens=False)
