"""The comparison of two tables, with no model."""

from outfold.analysis.drift.tables import TableDrift
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.report.blocks import Chapter
from outfold.report.chapters.changes import (
    change_blocks,
    change_findings,
    change_metrics,
    change_table,
)


def drift_chapter(drift: TableDrift) -> Chapter:
    comparison = drift.comparison
    if comparison.drifted:
        count = f"{len(comparison.drifted):,} of {len(comparison.columns):,} columns"
        verdict = f"The data has shifted in {count}: {listing(comparison.drifted)}."
    elif comparison.shifted:
        verdict = "The data has shifted, in a way that only the columns together show."
    else:
        verdict = "No drift: nothing moved by more than chance and by enough to matter."
    return Chapter(
        "drift",
        "What changed",
        change_blocks(comparison),
        [_schema(drift), *change_findings(comparison), _dependence(drift)],
        verdict=[verdict],
        summary={
            "rows": drift.sizes[1],
            "source_rows": drift.sizes[0],
            "drift": {"verdict": drift.verdict, "columns": comparison.drifted},
        },
        metrics=change_metrics(comparison),
        tags={"outfold.drift": drift.verdict},
        tables={"drift": change_table(comparison)},
    )


def _schema(drift: TableDrift) -> Finding:
    if not drift.unmatched:
        return Finding("schema", "passed", "Both tables have the same columns.")
    faults = [f"{name!r} is {fault}" for name, fault in list(drift.unmatched.items())[:8]]
    more = f", and {len(drift.unmatched) - 8:,} more" if len(drift.unmatched) > 8 else ""
    message = f"Not compared: {'; '.join(faults)}{more}."
    return Finding("schema", "warned", message, tuple(drift.unmatched))


def _dependence(drift: TableDrift) -> Finding:
    comparison = drift.comparison
    dependent = [column for column in comparison.columns if column.design_effect >= 1.5]
    if not dependent:
        return Finding("dependent_rows", "passed", "Rows were tested as independent.")
    if drift.group is not None:
        cause = f"Rows with the same {drift.group!r} resemble each other"
    elif drift.dependence.duration_ratio is not None:
        cause = "Rows resemble their neighbours " + (
            f"in {drift.time!r}" if drift.time else "in the file"
        )
    else:
        cause = "Many rows are copies"
    factor = max(column.design_effect for column in dependent)
    message = f"{cause}, so the tests count up to {factor:,.0f} rows as one."
    names = tuple(name for name in (drift.group, drift.time) if name is not None)
    if doubtful := comparison.masked:
        message += (
            f" The difference in {listing(doubtful)} is large, but such rows can differ that much "
            "without any drift. If the rows are independent after all, give --independent."
        )
    return Finding(
        "dependent_rows", "warned" if doubtful else "passed", message, names, value=factor
    )
