"""Outliers, influential rows and label errors: one ranked table, and the plots behind it."""

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.flagged_rows import positions_of
from outfold.analysis.diagnostics.label_errors import MIN_ODDS, LabelErrors
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.core.arrays import Floats, Ints
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot, Points

_OFF_THE_MAP = ("extreme value", "isolation forest")
_MAX_SHOWN = 100  # the most rows that a table of the report holds
# Each list's title, and what its score is.
_LISTS = {
    "outlier": (
        "Outliers",
        "The score is about how many standard deviations out the method puts the row.",
    ),
    "influential": (
        "Influential rows",
        "The score is the unmasked influence: Cook's measure in a fit without any other outlier.",
    ),
    "mislabel": ("Possible label errors", "The score is the odds against the label."),
    "harmless_leverage": (
        "Good leverage points",
        "Their features are unusual, but their targets follow the robust fit. The score is about "
        "how many standard deviations out the features lie.",
    ),
}


def flagged_rows_chapter(diagnosis: Diagnosis) -> Chapter:
    flags, counts = diagnosis.flagged, diagnosis.counts
    blocks: list[Block] = [
        "Each list starts with its most serious row. Rows count from 1, so row 7 of a DataFrame is "
        "iloc[6]. None is removed unless you ask."
    ]
    blocks += _outlier_map(diagnosis)
    if diagnosis.label_errors:
        blocks.append(_label_plot(diagnosis.label_errors))
    records = [
        (code, rank, int(flag.row), float(flag.score), flag.method, flag.reason)
        for code in flags
        for rank, flag in enumerate(flags[code], start=1)
    ]
    table = pd.DataFrame(records, columns=["finding", "rank", "row", "score", "method", "why"])
    for code, (title, caption) in _LISTS.items():
        listed = table.loc[table["finding"] == code, "row":].head(_MAX_SHOWN)
        if len(listed) < counts[code]:
            caption += f" The {len(listed)} most extreme of {counts[code]:,} rows are shown."
        if len(listed):
            shown = listed.astype({"row": str}).reset_index(drop=True)
            blocks.append(Grid(title, shown, caption))
    metrics = {f"flagged_{code}": float(counts[code]) for code in _LISTS}
    findings, tables = diagnosis.row_findings, {"flagged_rows": table}
    return Chapter("diagnostics", "Flagged rows", blocks, findings, metrics=metrics, tables=tables)


def scatter(
    x: Floats, y: Floats, rows: Ints, bad: tuple[str, Ints], harmless: tuple[str, Ints]
) -> list[Points]:
    """A dot for each row, the bad ones ringed, the harmless coloured, a few of each numbered."""
    others = np.setdiff1d(np.arange(len(x)), harmless[1])
    marks = [Points(x[others], y[others], "row" if len(bad[1]) + len(harmless[1]) else "")]
    for (name, positions), ringed in [(bad, True), (harmless, False)]:
        if len(positions):
            numbers = [str(row) for row in rows[positions[:5]]]
            marks.append(Points(x[positions], y[positions], name, ringed, numbers))
    return marks


def _outlier_map(diagnosis: Diagnosis) -> list[Plot]:
    if not (outliers := diagnosis.outliers):
        return []
    distance, residual = "Robust distance of features (z-score)", "Standardised residual"
    if outliers.upper_tail:
        residual = "Quantile residual, upper tail only"
    x, y, rows = outliers.distances, outliers.residuals, diagnosis.rows
    if x is not None and y is not None:
        labels = distance, residual
        caption = (
            f"An outlier lies far up{'' if outliers.upper_tail else ' or down'}. Far right is high "
            "leverage, which harms the fit only if the row is an outlier too."
        )
    elif (y := y if x is None else x) is not None:
        x, labels = rows, ("Row", residual if x is None else distance)
        caption = "Each point is a row."
    else:
        return []
    flags = diagnosis.flagged
    if any(flag.method in _OFF_THE_MAP for flag in flags["outlier"] + flags["harmless_leverage"]):
        caption += (
            " The distance uses the continuous columns only, so a row that is flagged for another "
            "column can lie among the rest."
        )
    influential = [flag.row for flag in flags["influential"]]
    further = outliers.unlisted_leverage[~np.isin(rows[outliers.unlisted_leverage], influential)]
    bad = "outlier", np.r_[positions_of(outliers.flags), outliers.unlisted]
    good = "good leverage point", np.r_[positions_of(flags["harmless_leverage"]), further]
    return [Plot("Outlier map", *labels, scatter(x, y, rows, bad, good), caption)]


def _label_plot(errors: LabelErrors) -> Plot:
    odds = np.sort(errors.odds)[::-1]
    ranks = np.unique(np.geomspace(1, len(odds), 200).astype(int))
    limit = f"{MIN_ODDS:g} to 1, the least that is flagged"
    marks = [Line(ranks, odds[ranks - 1].clip(0.01)), Line.across(ranks, MIN_ODDS, limit)]
    caption = (
        f"In the fifth of rows where the model is most confident, {errors.noise_bound:.1%} of the "
        "labels disagree with it. That is a rough upper bound on the rate of random label noise."
    )
    axes = "Rank of the row", "Out-of-fold odds against its label"
    return Plot("Odds against the labels", *axes, marks, caption, log_x=True, log_y=True)
