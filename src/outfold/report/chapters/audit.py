"""The audit: each group's error, calibration and decision rates."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from outfold.analysis.audit.groups import MIN_ROWS
from outfold.analysis.audit.run import FALSE_ALARMS, Audit
from outfold.core.rounding import percent
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.wording import aligned

# The others are in the table alone.
_PLOTTED = ("loss", "calibration", "actual_over_expected", "mean_prediction", "selection_rate")
_PLOTTED_RATES = ("true_positive_rate", "false_positive_rate", "precision")
_CALIBRATED = {"calibration": 0.0, "actual_over_expected": 1.0}
_PUBLISHED = ["column", "group", "rows", "measure", "class", "value", "low", "high", "others"]
_PUBLISHED += ["p_value", "adjusted_p_value", "gap"]


def audit_chapter(audit: Audit, rows_are: str) -> Chapter:
    if audit.table.empty:
        return Chapter("errors", "Audit", findings=audit.findings)
    table, blocks = audit.table, list[Block]()
    for column, rows in table.groupby("column", sort=False):
        blocks += _blocks(str(column), rows, column in audit.features, rows_are)
    by_measure = table[table["rows"] >= MIN_ROWS].groupby(
        ["measure", "column", "class"], dropna=False
    )["value"]
    widest = (by_measure.max() - by_measure.min()).groupby("measure").max()
    metrics = {f"audit/{name}_difference": value for name, value in widest.items()}
    metrics["audit/gaps"] = sum(finding.raised for finding in audit.findings)
    published = table[_PUBLISHED]
    summary = {"audit": published.to_dict("records")}
    return Chapter(
        "errors", "Audit", blocks, audit.findings, (), summary, metrics, {}, {"audit": published}
    )


def _blocks(column: str, rows: pd.DataFrame, is_feature: bool, rows_are: str) -> Iterator[Block]:
    use = "is a feature of the model" if is_feature else "is no feature, but others may reflect it"
    yield f"The groups of {column!r} are compared on {rows_are}. That column {use}."
    caption = (
        "With 95% intervals. A star marks a gap to the other groups that is beyond chance, at "
        f"{FALSE_ALARMS:.0%} over all of the audit's comparisons (Holm's method)."
    )
    if (rows["rows"] < MIN_ROWS).any():
        caption += f" A group of under {MIN_ROWS} rows is too small to judge, and is left blank."
    rows = rows.assign(text=[_cell(row) for row in rows.to_dict("records")])
    sizes = rows.drop_duplicates("group").set_index("group")["rows"].rename_axis(column)
    rates = rows["class"].isna() & rows["measure"].isin(("selection_rate", *_PLOTTED_RATES))
    titles = ("Class " + rows["class"].astype("str")).where(rows["class"].notna(), "Errors")
    for title, part in rows.groupby(titles.mask(rates, "Decisions"), sort=False):
        cells = part.pivot(index="group", columns="label", values="text")[part["label"].unique()]
        cells = cells.reindex(sizes.index).fillna("")
        yield Grid(f"{title} by {column}", pd.concat([sizes, cells], axis=1), caption)
        caption = ""
    plotted = rows[rows["class"].isna() & rows["measure"].isin((*_PLOTTED, *_PLOTTED_RATES))]
    # A handful of rows would set the scale for all.
    plotted = plotted[(plotted["rows"] >= MIN_ROWS) & np.isfinite(plotted["high"])]
    for measure, part in plotted.groupby("measure", sort=False):
        scale, unit = (100, " (%)") if part["kind"].iloc[0] == "share" else (1, "")
        value, low, high = (scale * part[key].to_numpy() for key in ("value", "low", "high"))
        marks: list = [Bars(part["group"].tolist(), value, "", low, high, dots=True)]
        if measure in _CALIBRATED:
            marks.append(Line.across(np.array([_CALIBRATED[measure]]), label="calibrated"))
        label = part["label"].iloc[0]
        yield Plot(f"{label[0].upper()}{label[1:]} by {column}", label + unit, "", marks)


def _cell(row: Mapping) -> str:
    if row["rows"] < MIN_ROWS:
        return ""
    figures = [row[key] for key in ("value", "low", "high")]
    value, low, high = map(percent, figures) if row["kind"] == "share" else aligned(figures)
    return f"{value} ({low} to {high}){' *' * row['gap']}"
