"""All two-sample tests of a batch against its source, at one family-wise error rate."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.drift import column_tests
from outfold.analysis.drift.binning import (
    MISSING,
    UNNAMED,
    BinnedTable,
    Bins,
    LevelBins,
    QuantileBins,
    as_numbers,
    bin_counts,
    bin_frame,
    percentiles,
    rank_scores,
)
from outfold.analysis.drift.column_tests import Change
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence, is_autocorrelated
from outfold.analysis.drift.joint_tests import (
    ClassifierTest,
    CorrelationChange,
    classifier_two_sample_test,
    correlation_changes,
)
from outfold.analysis.drift.trees import batch_log_odds, tree_matrix
from outfold.core.arrays import Floats, Ints
from outfold.core.settings.analysis import AlarmSettings
from outfold.data.structure.times import is_sorted

# How the chance of a false alarm is shared out. The columns split their shares evenly.
_BUDGET = {"values": 0.45, "missing": 0.1, "new": 0.15, "classifier": 0.15, "pairs": 0.15}
_NOTABLE_EFFECT = 1.5  # a smaller design effect rounds to 1, so the rows count as independent
_MANY_LEVELS = 20  # so many levels, each standing together, are groups and not a sort


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    binning: Bins
    # The most telling change comes first. Their p-values allow for all the tests made.
    changes: tuple[Change, ...]
    alarms: tuple[Change, ...]
    source_counts: Ints
    batch_counts: Ints
    # Empty for a category.
    batch_percentiles: Floats
    design_effect: float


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
    separated: bool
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
    codes = np.vstack([source.codes, bin_frame(source.bins, batch)])
    empty = (codes[:n] == MISSING).all(axis=0) | (codes[n:] == MISSING).all(axis=0)
    skipped = dict.fromkeys(np.array(names, dtype=object)[empty], "empty in one table")
    skipped |= dict.fromkeys(time_columns, "tells the time")

    def is_alarm(test: Change | CorrelationChange | ClassifierTest) -> bool:
        return test.p_value <= level and test.size >= settings.min_shift

    of_values, of_missing, of_new = (
        dependence.design_effect(*np.split(scores.astype(np.float32, copy=False), [n]))
        for scores in (rank_scores(codes), codes == MISSING, codes == UNNAMED)
    )
    results = []
    for at, (name, binning) in enumerate(source.bins.items()):
        ours, theirs = bin_counts(codes[:n, at]), bin_counts(codes[n:, at])
        changes, marks = [column_tests.missing_change(ours, theirs, of_missing.of(at))], np.empty(0)
        if name in skipped:
            pass
        elif isinstance(binning, QuantileBins):
            values = as_numbers(batch[name])
            marks = percentiles(values)
            changes[:0] = column_tests.number_changes(
                binning, ours, theirs, values, of_values.of(at)
            )
        else:
            changes[:0] = [
                column_tests.new_level_change(binning, ours, theirs, batch[name], of_new.of(at)),
                column_tests.level_change(binning, ours, theirs, of_values.of(at)),
            ]
        changes = [
            replace(change, p_value=min(change.p_value * len(names) / _BUDGET[change.aspect], 1))
            for change in changes
        ]
        alarms = tuple(filter(is_alarm, changes))
        changes.sort(key=lambda change: (not is_alarm(change), -change.size))
        factor = 1.0 if name in skipped else float(of_values.factor[at])
        results.append(
            ColumnDrift(name, binning, tuple(changes), alarms, ours, theirs, marks, factor)
        )
    results.sort(key=lambda column: (not column.alarms, -column.changes[0].size))

    compared = source.select([name for name in names if name not in skipped])
    kept, seed = source.positions(list(compared.bins)), settings.seed
    classifier = _classifier_test(compared, codes[:, kept], dependence, of_values.of(kept), seed)
    moved = {column.name for column in results if column.alarms}
    pairs = _pairs(compared, codes[:, kept], of_values.factor[kept], seed)
    pairs = [pair for pair in pairs if is_alarm(pair) and not moved & {*pair.columns}]
    return DriftTests(
        n,
        len(batch),
        level,
        settings.min_shift,
        results,
        classifier,
        is_alarm(classifier),
        pairs,
        skipped,
    )


def order_matters(source: BinnedTable, batch: pd.DataFrame) -> bool:
    """Whether both files are series, as opposed to shuffled or sorted by some column's value."""
    sides = (source.codes, bin_frame(source.bins, batch))
    for at, (name, binning) in enumerate(source.bins.items()):
        both = [side[side[:, at] != MISSING, at] for side in sides]
        if isinstance(binning, LevelBins):
            both = [pd.factorize(side)[0] for side in both]
            if both[0].max(initial=0) >= _MANY_LEVELS:
                continue
        elif binning.kind == "number":
            both[1] = as_numbers(batch[name].dropna())
        if all(map(is_sorted, both)):
            return False
    return all(is_autocorrelated(rank_scores(side)) for side in reversed(sides))


def _classifier_test(
    source: BinnedTable, codes: Ints, dependence: RowDependence, effect: DesignEffect, seed: int
) -> ClassifierTest:
    bins, n = list(source.bins.values()), len(source)
    second_half = dependence.second_half(n, len(codes), seed)
    odds, gains = batch_log_odds(bins, tree_matrix(bins, codes, n), n, second_half, seed)
    if not gains.any():
        return ClassifierTest(0.5, 1.0, ())
    shares = gains / gains.sum()
    least = DesignEffect(shares @ effect.factor, 1 / (shares @ (1 / effect.freedom)))
    chance = source.distortion.auc
    auc, p_value = classifier_two_sample_test(odds, n, second_half, dependence, least, chance)
    leading = [at for at in np.argsort(-gains)[:5] if gains[at] > gains.max() / 3]
    names = tuple(list(source.bins)[at] for at in leading)
    return ClassifierTest(auc, min(p_value / _BUDGET["classifier"], 1), names, chance)


def _pairs(source: BinnedTable, codes: Ints, factors: Floats, seed: int) -> list[CorrelationChange]:
    names = source.ordered
    ordered, corrections = source.positions(names), source.distortion.corrections(names)
    sides = [rank_scores(side[:, ordered]) for side in np.split(codes, [len(source)])]
    pairs = correlation_changes(names, sides[0], sides[1], factors[ordered], corrections, seed)
    return [replace(pair, p_value=min(pair.p_value / _BUDGET["pairs"], 1)) for pair in pairs]
