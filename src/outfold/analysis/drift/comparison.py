"""All two-sample tests of a batch against its source, at one family-wise error rate."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import (
    MISSING,
    UNNAMED,
    BinnedTable,
    bin_counts,
    rank_scores,
    value_text,
)
from outfold.analysis.drift.column_tests import Change, ColumnDrift, column_changes
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.joint_tests import (
    ClassifierTest,
    CorrelationChange,
    classifier_two_sample_test,
    correlation_changes,
)
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import number, percent
from outfold.core.settings.analysis import AlarmSettings

# How the chance of a false alarm is shared out. The columns split their shares evenly.
_BUDGET = {"values": 0.45, "missing": 0.1, "new": 0.15, "classifier": 0.15, "pairs": 0.15}
Test = TypeVar("Test", Change, ClassifierTest, CorrelationChange)
_MAX_FINDINGS = 10  # further drifted columns share one finding
_NOTABLE_EFFECT = 1.5  # a smaller design effect rounds to 1, so the rows count as independent


@dataclass(frozen=True)
class DriftTests:
    source_rows: int
    batch_rows: int
    # The chance of any false alarm, and the least size of one.
    level: float
    min_shift: float
    # Alarms first, then by size.
    columns: list[ColumnDrift]
    classifier: ClassifierTest
    # Alarms between columns that have none of their own.
    pairs: list[CorrelationChange]
    # Columns whose values were not compared, with the reason.
    skipped: dict[str, str]

    @property
    def drifted(self) -> tuple[str, ...]:
        """Columns that moved alone, or else those whose relation to each other changed."""
        alone = [column.name for column in self.columns if column.alarms]
        return tuple(dict.fromkeys(alone + [name for pair in self.pairs for name in pair.columns]))

    @property
    def dependent(self) -> list[ColumnDrift]:
        return [column for column in self.columns if column.design_effect >= _NOTABLE_EFFECT]

    @property
    def masked(self) -> tuple[str, ...]:
        """Columns that differ much, but no more than dependent rows can without any drift."""
        quiet = (column for column in self.dependent if not column.alarms)
        return tuple(each.name for each in quiet if each.changes[0].size >= 2 * self.min_shift)

    @property
    def separated(self) -> bool:
        return self.classifier.p_value <= self.level and self.classifier.size >= self.min_shift

    @property
    def shifted(self) -> bool:
        return bool(self.drifted or self.separated)


def run_drift_tests(
    source: BinnedTable,
    batch: pd.DataFrame,
    dependence: RowDependence,
    time_columns: Collection[str],
    settings: AlarmSettings,
    level: float,
) -> DriftTests:
    """The batch has every column of the source, and is in order of time if the source is."""
    names, n = list(source.bins), len(source)
    codes = np.vstack([source.codes, source.encode(batch)])
    empty = (codes[:n] == MISSING).all(axis=0) | (codes[n:] == MISSING).all(axis=0)
    skipped = dict.fromkeys(np.array(names, dtype=object)[empty], "empty in one table")
    skipped |= dict.fromkeys(time_columns, "tells the time")

    def is_alarm(test: Change | CorrelationChange) -> bool:
        return test.p_value <= level and test.size >= settings.min_shift

    effects = [
        dependence.design_effect(*np.split(scores.astype(np.float32, copy=False), [n]))
        for scores in (rank_scores(codes), codes == MISSING, codes == UNNAMED)
    ]
    compared = source.select([name for name in names if name not in skipped])
    kept, seed = source.positions(list(compared.bins)), settings.seed
    joint, effect = codes[:, kept], effects[0].of(kept)
    counts = [
        np.array([bin_counts(each) for each in side.T]).reshape(-1, MISSING + 1)
        for side in np.split(codes, [n])
    ]
    cells = [None if name in skipped else batch[name] for name in names]
    # LightGBM lets go of the interpreter, so on a wide table a second core saves half the time.
    with ThreadPoolExecutor(1) as thread:
        test = partial(classifier_two_sample_test, compared, joint, dependence, effect, seed)
        separating = thread.submit(copy_context().run, test)
        pairs = correlation_changes(compared, joint, effect.factor, seed)
        tested = column_changes(list(source.bins.values()), counts[0], counts[1], cells, effects)
        classifier = _adjusted(separating.result(), "classifier")

    results = []
    for at, (name, binning) in enumerate(source.bins.items()):
        ours, theirs, (changes, marks) = counts[0][at], counts[1][at], tested[at]
        changes = [_adjusted(change, change.aspect, len(names)) for change in changes]
        alarms = tuple(filter(is_alarm, changes))
        changes.sort(key=lambda change: (not is_alarm(change), -change.size))
        factor = 1.0 if name in skipped else float(effects[0].factor[at])
        results.append(ColumnDrift(name, binning, changes, alarms, ours, theirs, marks, factor))
    results.sort(key=lambda column: (not column.alarms, -column.changes[0].size))
    moved = {column.name for column in results if column.alarms}
    pairs = [_adjusted(pair, "pairs") for pair in pairs]
    pairs = [pair for pair in pairs if is_alarm(pair) and not moved & {*pair.columns}]
    return DriftTests(n, len(batch), level, settings.min_shift, results, classifier, pairs, skipped)


def _adjusted(test: Test, kind: str, tests: int = 1) -> Test:
    """With Bonferroni's correction for its share of the budget."""
    return replace(test, p_value=min(test.p_value * tests / _BUDGET[kind], 1))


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
        f"A classifier tells the tables apart with AUC {classifier.auc:.2f}. Without drift, expect "
        f"about {classifier.chance:.2g}"
        + ", as the model keeps only synthetic records" * (round(classifier.chance, 2) > 0.5)
        + "."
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
    return "; ".join(change_text(change, column) for change in column.alarms)


def change_text(change: Change, column: ColumnDrift) -> str:
    kind, way = column.binning.kind, "rose" if change.after > change.before else "fell"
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
            times = change.before and f"{number(change.after / change.before, 2)} times as wide"
            return f"the middle 80% of values is {times or 'wider'}"
        case "shape":
            return f"the shape changed, around a median of {value_text(change.after, kind)}"
    before, after = (value_text(value, kind) for value in (change.before, change.after))
    return f"the {change.measure} {way} from {before} to {after}"
