"""What moved between two tables, in words, a table and plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import MISSING, PERCENTILES, UNNAMED, Kind, LevelBins
from outfold.analysis.drift.column_tests import Change
from outfold.analysis.drift.comparison import ColumnDrift, DriftTests
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.report.blocks import Bars, Block, Grid, Line, Plot
from outfold.report.wording import number, percent

_MAX_FINDINGS, _MAX_PLOTS, _MAX_BARS = 10, 8, 12


def cell_text(value: float, kind: Kind) -> str:
    if kind == "datetime":
        return str(np.datetime64(round(value), "s").astype("datetime64[D]"))
    if kind == "number" and 1000 <= value < 2200 and not value % 1:  # it may be a year
        return f"{value:.0f}"
    return f"{value:.0f} characters" if kind == "text" else number(value, 4)


def change_text(change: Change, kind: Kind) -> str:
    way = "rose" if change.after > change.before else "fell"
    shares = f"{way} from {percent(change.before)} to {percent(change.after)}"
    if change.before == change.after and change.measure != "shape":
        return "no change"
    match change.measure:
        case "missing":
            return f"missing values {shares}"
        case "level":
            return f"the share of {change.levels[0]!r} {shares}"
        case "new":
            return f"levels that are new or were rare ({listing(change.levels)}) {shares}"
        case "above" | "below":
            return f"{percent(change.after)} of rows lie {change.measure} the source's range"
        case "spread":
            times = (
                f"{number(change.after / change.before, 2)} times as wide"
                if change.before
                else "wider"
            )
            return f"the middle 80% of values is {times}"
        case "shape":
            return f"the shape changed, around a median of {cell_text(change.after, kind)}"
    before, after = (cell_text(value, kind) for value in (change.before, change.after))
    return f"the {change.measure} {way} from {before} to {after}"


def change_findings(comparison: DriftTests) -> list[Finding]:
    moved = [column for column in comparison.columns if column.alarms]
    findings = [
        Finding(
            "column_drift",
            "warned",
            f"In {column.name!r}, {_alarm_text(column)}.",
            (column.name,),
            value=column.changes[0].size,
            threshold=comparison.min_shift,
        )
        for column in moved[:_MAX_FINDINGS]
    ]
    if rest := tuple(column.name for column in moved[_MAX_FINDINGS:]):
        findings.append(Finding("column_drift", "warned", f"Also drifted: {listing(rest)}.", rest))
    if not moved:
        message = "No column moved by more than chance and by enough to matter."
        findings.append(Finding("column_drift", "passed", message))
    if empty := tuple(name for name, why in comparison.skipped.items() if why.startswith("empty")):
        message = f"Empty in at least one table, so only gaps were compared: {listing(empty)}."
        findings.append(Finding("empty_column", "not_run", message, empty))
    return [*findings, _joint_finding(comparison, {column.name for column in moved})]


def change_blocks(
    comparison: DriftTests, importance: Mapping[str, float] | None = None
) -> list[Block]:
    blocks: list[Block] = [
        f"Compared {comparison.batch_rows:,} rows with {comparison.source_rows:,} of the source. "
        f"An alarm needs a size of {number(comparison.min_shift)} standard deviations or more, "
        f"and a p-value under {number(comparison.level, 2)} after allowing for every test made."
    ]
    if comparison.skipped:
        reasons = pd.Series(comparison.skipped)
        blocks += [
            f"Values not compared ({why}): {listing(names, 12)}."
            for why, names in reasons.groupby(reasons).groups.items()
        ]
    largest = comparison.columns[:_MAX_BARS]
    if largest:
        sizes = np.minimum([column.changes[0].size for column in largest], 5)
        names = [column.name + (" (alarm)" if column.alarms else "") for column in largest]
        guide = Line(np.full(2, comparison.min_shift), np.zeros(2), guide=True)
        caption = "Sizes stop at 5. A bar past the line without an alarm may be chance."
        blocks.append(
            Plot(
                "The largest changes",
                "Size, in standard deviations",
                "",
                [Bars(names, sizes), guide],
                caption,
            )
        )
    blocks += [_plot(column) for column in comparison.columns[:_MAX_PLOTS] if column.alarms]
    return [*blocks, Grid("Every column", change_table(comparison, importance))]


def change_table(
    comparison: DriftTests, importance: Mapping[str, float] | None = None
) -> pd.DataFrame:
    rows = []
    total = sum((importance or {}).values()) or 1
    for column in comparison.columns:
        top = column.changes[0]
        text = change_text(top, column.binning.kind)
        if column.name in comparison.skipped and not top.size:
            text = "not compared"
        row: dict[str, Any] = {
            "column": column.name,
            "alarm": "yes" if column.alarms else "",
            "largest change": _alarm_text(column) or text,
            "size": top.size,
            "p-value": top.p_value,
        }
        if importance is not None:
            row["share of importance"] = importance[column.name] / total
        rows.append(row | {"rows worth one": round(column.design_effect, 1)})
    table = pd.DataFrame(rows)
    dependent = any(column.design_effect >= 1.5 for column in comparison.columns)
    return table if dependent else table.drop(columns="rows worth one", errors="ignore")


def change_metrics(comparison: DriftTests) -> dict[str, float]:
    sizes = [column.changes[0].size for column in comparison.columns]
    return {
        "drifted_columns": len(comparison.drifted),
        "largest_shift": max(sizes, default=0),
        "classifier_auc": comparison.classifier.auc,
    }


def _alarm_text(column: ColumnDrift) -> str:
    return "; ".join(change_text(change, column.binning.kind) for change in column.alarms)


def _joint_finding(comparison: DriftTests, moved: set[str]) -> Finding:
    classifier = comparison.classifier
    told = (
        f"A classifier tells the tables apart with AUC {classifier.auc:.2f}, where "
        f"{classifier.chance:.2g} is chance."
    )
    if pairs := [pair for pair in comparison.pairs if not moved & {*pair.columns}]:
        texts = [
            f"The rank correlation of {pair.columns[0]!r} and {pair.columns[1]!r} went from "
            f"{pair.before:.2f} to {pair.after:.2f}."
            for pair in pairs[:3]
        ]
        names = tuple(dict.fromkeys(name for pair in pairs for name in pair.columns))
        return Finding("joint_drift", "warned", " ".join(texts), names, value=classifier.auc)
    if comparison.separated:
        message = f"{told} It leans on {listing(classifier.columns)}."
        return Finding("joint_drift", "warned", message, classifier.columns, value=classifier.auc)
    message = f"The columns together show no further change beyond chance. {told}"
    return Finding("joint_drift", "passed", message, value=classifier.auc)


def _plot(column: ColumnDrift) -> Plot:
    binning, tallies = (
        column.binning,
        {"source": column.source_counts, "batch": column.batch_counts},
    )
    caption = _alarm_text(column)
    caption = f"{caption[0].upper()}{caption[1:]}."
    if column.changes[0].aspect == "missing":
        codes, names = [MISSING], ["(missing)"]
    elif isinstance(binning, LevelBins):
        gaps = np.abs(np.subtract(*(each / each.sum() for each in tallies.values())))
        held = np.flatnonzero(column.source_counts + column.batch_counts)
        codes = sorted(held[np.argsort(-gaps[held])[:8]])
        labels = dict(enumerate(binning.names)) | {UNNAMED: "(new or rare)", MISSING: "(missing)"}
        names = [labels[code] for code in codes]
    else:
        curves = {"source": binning.percentiles, "batch": column.batch_percentiles}
        dtype = "datetime64[s]" if binning.kind == "datetime" else float
        lines = [
            Line(x[1:-1].astype(dtype), 100 * PERCENTILES[1:-1], side) for side, x in curves.items()
        ]
        x_label = "Characters" if binning.kind == "text" else column.name
        return Plot(column.name, x_label, "% of rows at or below", lines, caption)
    bars = [Bars(names, 100 * each[codes] / each.sum(), side) for side, each in tallies.items()]
    return Plot(column.name, "% of rows", "", bars, caption)
