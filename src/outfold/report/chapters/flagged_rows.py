"""Outliers, influential rows and label errors: one ranked table, and the plots behind it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.flagged_rows import FlaggedRow, positions_of
from outfold.analysis.diagnostics.label_errors import MIN_ODDS, LabelErrors
from outfold.analysis.diagnostics.outliers import Outliers
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.core.arrays import Floats, Ints
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot, Points

_OFF_THE_MAP = ("extreme value", "isolation forest")
_TITLES = {
    "outlier": "Outliers",
    "influential": "Influential rows",
    "mislabel": "Possible label errors",
    "harmless_leverage": "Good leverage points: unusual values that do the fit no harm",
}


def flagged_rows_chapter(diagnosis: Diagnosis) -> Chapter:
    flags = diagnosis.flagged
    blocks: list[Block] = [
        "Each list starts with its most serious row. Rows count from 1, so row 7 of a DataFrame is "
        "iloc[6]. None is removed unless you ask."
    ]
    if diagnosis.outliers:
        blocks += _outlier_map(diagnosis.outliers, flags["harmless_leverage"], diagnosis.rows)
    if diagnosis.label_errors:
        blocks.append(_label_plot(diagnosis.label_errors))
    records = [
        (code, rank, int(flag.row), float(flag.score), flag.method, flag.reason)
        for code in flags
        for rank, flag in enumerate(flags[code], start=1)
    ]
    table = pd.DataFrame(records, columns=["finding", "rank", "row", "score", "method", "why"])
    for code, title in _TITLES.items():
        if flags[code]:
            listed = table.loc[table["finding"] == code, "row":]
            blocks.append(Grid(title, listed.reset_index(drop=True)))
    metrics = {f"flagged_{code}": float(len(flags[code])) for code in _TITLES}
    findings, tables = diagnosis.row_findings, {"flagged_rows": table}
    return Chapter("diagnostics", "Flagged rows", blocks, findings, metrics=metrics, tables=tables)


def scatter(
    x: Floats, y: Floats, rows: Ints, label: str, bad: Ints, harmless: Ints
) -> list[Points]:
    """Every row, with the bad ones ringed, the harmless coloured, and a few of each numbered."""
    marks = [Points(x, y)]
    for name, positions in [(label, bad), ("harmless", harmless)]:
        if len(positions):
            numbers = [str(row) if place < 5 else "" for place, row in enumerate(rows[positions])]
            marks.append(Points(x[positions], y[positions], name, name == label, numbers))
    return marks


def _outlier_map(outliers: Outliers, harmless: Sequence[FlaggedRow], rows: Ints) -> list[Plot]:
    distance, residual = "Robust distance of the features", "Standardised residual"
    x, y = outliers.distances, outliers.residuals
    if x is not None and y is not None:
        labels = distance, residual
        caption = "Far right alone is harmless leverage. Far right and far up or down is harmful."
    elif (y := y if x is None else x) is not None:
        x, labels, caption = rows, ("Row", residual if x is None else distance), ""
    else:
        return []
    # The other searches look at columns that neither axis measures.
    bad, fine = (
        positions_of(flag for flag in flags if flag.method not in _OFF_THE_MAP)
        for flags in (outliers.flags, harmless)
    )
    marks = scatter(x, y, rows, "outlier", bad, fine)
    return [Plot("Outlier map", *labels, marks, caption)]


def _label_plot(errors: LabelErrors) -> Plot:
    odds = np.sort(errors.odds)[::-1]
    ranks = np.unique(np.geomspace(1, len(odds), 200).astype(int))
    marks = [Line(ranks, odds[ranks - 1].clip(0.01)), Line.across(ranks, MIN_ODDS)]
    caption = (
        f"Where the model is surest, {errors.noise_bound:.1%} of labels disagree with it: about "
        "the most that can be wrong at random."
    )
    axes = "Rank of the row", "Out-of-fold odds against its label"
    return Plot("Odds against the labels", *axes, marks, caption, log_x=True, log_y=True)
