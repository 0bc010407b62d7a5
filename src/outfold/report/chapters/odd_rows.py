"""Outliers, influential rows and doubtful labels: one ranked table, and the plots behind it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.flags import Flag, finding_of, positions_of
from outfold.analysis.diagnostics.labels import MIN_ODDS, Doubts
from outfold.analysis.diagnostics.outliers import Outliers
from outfold.analysis.diagnostics.run import Diagnosis
from outfold.analysis.diagnostics.thresholds import READABLE
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot, Points

_COLUMNS = ["finding", "rank", "row", "score", "method", "why"]
_OFF_THE_MAP = ("extreme value", "isolation forest")
_TITLES = {
    "outlier": "Outliers",
    "influential": "Influential rows",
    "mislabel": "Doubtful labels",
    "harmless_leverage": "Odd values that do the fit no harm",
}


def odd_rows_chapter(diagnosis: Diagnosis) -> Chapter:
    rows, outliers, doubts = diagnosis.rows, diagnosis.outliers, diagnosis.doubts
    findings: list[Finding] = list(diagnosis.skipped)
    blocks: list[Block] = [
        "Each list starts with its most serious row. Rows count from 1, so row 7 of a DataFrame is "
        "iloc[6]. None is removed unless you ask."
    ]
    sampled = ""
    if len(rows) < len(diagnosis.all_rows):
        sampled = f" The search covered {len(rows):,} of the {len(diagnosis.all_rows):,} rows."
    records: list[tuple[object, ...]] = []
    driving = {
        reference.rows[flag.position]: flag
        for reference in diagnosis.references
        for flag in reference.drivers.flags
    }
    if outliers:
        harmless = [flag for flag in outliers.remote if rows[flag.position] not in driving]
        finding = outliers.finding(rows)
        findings.append(replace(finding, message=finding.message + sampled))
        if harmless:
            advice = "Their targets follow the other rows, so they do the fit no harm."
            what, code = "Far from the other rows' values", "harmless_leverage"
            finding = finding_of(code, harmless, rows, what, advice)
            findings.append(replace(finding, status="passed", rows=finding.rows[:READABLE]))
        records += _records("outlier", outliers.flags, rows[positions_of(outliers.flags)])
        records += _records("harmless_leverage", harmless, rows[positions_of(harmless)])
        blocks += _outlier_map(outliers, harmless, rows)
    order = sorted(driving, key=lambda row: -driving[row].score)
    records += _records("influential", [driving[row] for row in order], np.array(order))
    if doubts:
        findings.append(doubts.finding(diagnosis.all_rows))
        records += _records(
            "mislabel", doubts.flags, diagnosis.all_rows[positions_of(doubts.flags)]
        )
        blocks.append(_doubt_plot(doubts))
    flagged = pd.DataFrame(records, columns=_COLUMNS)
    counts = flagged["finding"].value_counts()
    for code, title in _TITLES.items():
        if code in counts:
            listed = flagged.loc[flagged["finding"] == code, ["row", "score", "method", "why"]]
            blocks.append(Grid(title, listed.reset_index(drop=True)))
    return Chapter(
        "diagnostics",
        "Odd rows",
        blocks,
        findings,
        metrics={f"flagged_{code}": float(counts.get(code, 0)) for code in _TITLES},
        tables={"flagged_rows": flagged},
    )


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


def _records(code: str, flags: Sequence[Flag], rows: Ints) -> list[tuple[object, ...]]:
    return [
        (code, rank, int(row), float(flag.score), flag.method, flag.reason)
        for rank, (flag, row) in enumerate(zip(flags, rows, strict=True), start=1)
    ]


def _outlier_map(outliers: Outliers, harmless: list[Flag], rows: Ints) -> list[Plot]:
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


def _doubt_plot(doubts: Doubts) -> Plot:
    odds = np.sort(doubts.odds)[::-1]
    ranks = np.unique(np.geomspace(1, len(odds), 200).astype(int))
    marks = [
        Line(ranks, odds[ranks - 1].clip(0.01)),
        Line(ranks[[0, -1]], np.full(2, MIN_ODDS), guide=True),
    ]
    caption = (
        f"Where the model is surest, {doubts.ceiling:.1%} of labels disagree with it: about the "
        "most that can be wrong at random."
    )
    axes = "Rank of the row", "Out-of-fold odds against its label"
    return Plot("Doubt about the labels", *axes, marks, caption, log_x=True, log_y=True)
