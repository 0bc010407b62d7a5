"""What changed between two tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import MISSING, PERCENTILES, UNNAMED, LevelBins
from outfold.analysis.drift.column_tests import ColumnDrift
from outfold.analysis.drift.comparison import DriftTests, alarm_text, change_text
from outfold.analysis.drift.tables import TableDrift
from outfold.core.answer import Answer, answer_from
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.rounding import figure
from outfold.data.notes import counted
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Mark, Plot

_QUESTION = "Can the second table be taken as like the first?"
_MAX_PLOTS, _MAX_BARS = 8, 12  # so that a report does not grow with the columns
_HEADINGS = {
    "size": "effect size",
    "p-value": "adjusted p-value",
    "rows worth one": "design effect",
}


def drift_chapter(drift: TableDrift, source: str = "source", target: str = "target") -> Chapter:
    """`source` and `target` are the tables' names."""
    comparison = drift.comparison
    if comparison.drifted:
        count = f"{len(comparison.drifted):,} of {len(comparison.columns):,} columns"
        verdict = f"The data has shifted in {count}: {listing(comparison.drifted)}."
    elif comparison.shifted:
        verdict = "The data has shifted, in a way that only the columns together show."
    else:
        verdict = "No drift: nothing moved by more than chance and by enough to matter."
    basis = (
        f"The second table, {target!r} ({counted(drift.sizes[1], 'row')}), was compared with the "
        f"first, {source!r} ({counted(drift.sizes[0], 'row')}), by two-sample tests of each "
        "column, of rank correlations and with a classifier, under a Bonferroni correction."
    )
    answer = Answer(_QUESTION, "no", verdict, basis)
    if not comparison.shifted:
        answer = answer_from(drift.findings, verdict, basis, question=_QUESTION)
    if comparison.masked and not comparison.shifted:
        reason = (
            f"No test is significant, but {listing(comparison.masked)} moved far, and dependent "
            "rows leave the tests little power."
        )
        answer = Answer(_QUESTION, "with care", reason, basis)
    summary = {"rows": drift.sizes[1], "source_rows": drift.sizes[0]}
    return replace(
        changes_chapter(comparison, drift.findings),
        answer=answer,
        summary=summary | {"drift": {"verdict": drift.verdict, "columns": comparison.drifted}},
        tags={"outfold.drift": drift.verdict},
    )


def changes_chapter(
    comparison: DriftTests,
    findings: Sequence[Finding],
    importance: Mapping[str, float] | None = None,
) -> Chapter:
    blocks: list[Block] = [
        f"Compared {comparison.batch_rows:,} rows with {comparison.source_rows:,} of the source. "
        f"An alarm needs an effect size of {figure(comparison.min_shift)} standard deviations or "
        f"more, and a Bonferroni-adjusted p-value under {figure(comparison.level, 2)}."
    ]
    if comparison.skipped:
        reasons = pd.Series(comparison.skipped)
        blocks += [
            f"Values not compared ({why}): {listing(names, 12)}."
            for why, names in reasons.groupby(reasons).groups.items()
        ]
    if largest := comparison.columns[:_MAX_BARS]:
        sizes = np.minimum([column.changes[0].size for column in largest], 5)
        names = [column.name + (" (alarm)" if column.alarms else "") for column in largest]
        guide = Line(np.full(2, comparison.min_shift), np.zeros(2), guide=True)
        caption = (
            "An alarm needs an effect size past the line, and a significant test."
            + " Effect sizes above 5 are drawn as 5." * bool(sizes.max() == 5)
        )
        marks: list[Mark] = [Bars(names, sizes), guide]
        blocks.append(
            Plot("The largest changes", "Effect size, in standard deviations", "", marks, caption)
        )
    blocks += [_plot(column) for column in comparison.columns[:_MAX_PLOTS] if column.alarms]
    table = _table(comparison, importance)
    blocks.append(Grid("Every column", table.rename(columns=_HEADINGS)))
    metrics = {
        "drifted_columns": len(comparison.drifted),
        "largest_shift": max((column.changes[0].size for column in comparison.columns), default=0),
        "classifier_auc": comparison.classifier.auc,
    }
    return Chapter(
        "drift", "What changed", blocks, findings, metrics=metrics, tables={"drift": table}
    )


def _table(comparison: DriftTests, importance: Mapping[str, float] | None) -> pd.DataFrame:
    rows = []
    total = sum((importance or {}).values()) or 1
    for column in comparison.columns:
        top = column.changes[0]
        text = change_text(top, column)
        if column.name in comparison.skipped and not top.size:
            text = "not compared"
        row: dict[str, Any] = {
            "column": column.name,
            "alarm": "yes" if column.alarms else "",
            "largest change": alarm_text(column) or text,
            "size": top.size,
            "p-value": top.p_value,
        }
        if importance is not None:
            row["share of importance"] = importance[column.name] / total
        rows.append(row | {"rows worth one": round(column.design_effect, 1)})
    table = pd.DataFrame(rows)
    return table if comparison.dependent else table.drop(columns="rows worth one", errors="ignore")


def _plot(column: ColumnDrift) -> Plot:
    binning, counts = (
        column.binning,
        {"source": column.source_counts, "batch": column.batch_counts},
    )
    caption = alarm_text(column)
    caption = f"{caption[0].upper()}{caption[1:]}."
    if column.changes[0].aspect == "missing":
        codes, names = [MISSING], ["(missing)"]
    elif isinstance(binning, LevelBins):
        changes = np.abs(np.subtract(*(each / each.sum() for each in counts.values())))
        held = np.flatnonzero(column.source_counts + column.batch_counts)
        codes = sorted(held[np.argsort(-changes[held])[:8]])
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
    bars = [Bars(names, 100 * each[codes] / each.sum(), side) for side, each in counts.items()]
    return Plot(column.name, "% of rows", "", bars, caption)


def score_bars(names: Sequence[str], scores: Sequence[Score]) -> Bars:
    value, low, high = np.array([[score.value, score.low, score.high] for score in scores]).T
    return Bars(names, value, low=low, high=high, dots=True)
