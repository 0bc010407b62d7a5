"""The findings of the drift tests: `column_drift`, `joint_drift` and `empty_column`."""

import numpy as np

from outfold.analysis.drift.binning import Kind
from outfold.analysis.drift.column_tests import Change
from outfold.analysis.drift.comparison import ColumnDrift, DriftTests
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import number, percent

_MAX_FINDINGS = 10  # further drifted columns share one finding


def drift_findings(comparison: DriftTests) -> list[Finding]:
    moved = [column for column in comparison.columns if column.alarms]
    findings = []
    for column in moved[:_MAX_FINDINGS]:
        message, size = f"In {column.name!r}, {alarm_text(column)}.", column.changes[0].size
        findings.append(
            Finding(
                "column_drift", "warned", message, (column.name,), (), size, comparison.min_shift
            )
        )
    if rest := tuple(column.name for column in moved[_MAX_FINDINGS:]):
        findings.append(Finding("column_drift", "warned", f"Also drifted: {listing(rest)}.", rest))
    if not moved:
        message = "No column moved by more than chance and by enough to matter."
        findings.append(Finding("column_drift", "passed", message))
    if empty := tuple(name for name, why in comparison.skipped.items() if why.startswith("empty")):
        message = (
            f"Empty in at least one table, so only missing rates were compared: {listing(empty)}."
        )
        findings.append(Finding("empty_column", "not_run", message, empty))
    return [*findings, _joint_finding(comparison)]


def _joint_finding(comparison: DriftTests) -> Finding:
    classifier = comparison.classifier
    told = (
        f"A classifier tells the tables apart with AUC {classifier.auc:.2f}, where "
        f"{classifier.chance:.2g} is chance."
    )
    if pairs := comparison.pairs:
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


def alarm_text(column: ColumnDrift) -> str:
    return "; ".join(change_text(change, column.binning.kind) for change in column.alarms)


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
            return f"the shape changed, around a median of {value_text(change.after, kind)}"
    before, after = (value_text(value, kind) for value in (change.before, change.after))
    return f"the {change.measure} {way} from {before} to {after}"


def value_text(value: float, kind: Kind) -> str:
    if kind == "datetime":
        return str(np.datetime64(round(value), "s").astype("datetime64[D]"))
    if kind == "number" and 1000 <= value < 2200 and not value % 1:  # it may be a year
        return f"{value:.0f}"
    return f"{value:.0f} characters" if kind == "text" else number(value, 4)
