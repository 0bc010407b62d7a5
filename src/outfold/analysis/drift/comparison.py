"""Every test of a batch against its source, under one budget for false alarms."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.drift import columns
from outfold.analysis.drift.columns import Change
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence, is_autocorrelated
from outfold.analysis.drift.joint import PairChange, Separation, pair_changes, separation_test
from outfold.analysis.drift.learners import batch_log_odds, tree_matrix
from outfold.analysis.drift.sketch import (
    MISSING,
    UNNAMED,
    Levels,
    Ruler,
    Scale,
    Sketch,
    as_numbers,
    code_frame,
    percentiles,
    rank_scores,
    tally,
)
from outfold.core.arrays import Floats, Ints
from outfold.core.settings.drift import AlarmSettings
from outfold.data.structure.times import is_sorted

# How the chance of a false alarm is shared out. The columns split their shares evenly.
_BUDGET = {"values": 0.45, "missing": 0.1, "new": 0.15, "classifier": 0.15, "pairs": 0.15}


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    ruler: Ruler
    # The most telling change comes first. Their p-values allow for all the tests made.
    changes: tuple[Change, ...]
    alarms: tuple[Change, ...]
    source_tally: Ints
    batch_tally: Ints
    # Empty for a category.
    batch_percentiles: Floats
    # How many rows are worth one independent row.
    inflation: float


@dataclass(frozen=True)
class Comparison:
    source_rows: int
    batch_rows: int
    # The chance of any false alarm, and the least size of one.
    level: float
    min_shift: float
    # Alarms first, then by size.
    columns: tuple[ColumnDrift, ...]
    separation: Separation
    separated: bool
    pairs: tuple[PairChange, ...]
    # Columns whose values were not compared, with the reason.
    skipped: dict[str, str]

    @property
    def drifted(self) -> tuple[str, ...]:
        """Columns that moved alone, or else those whose relation to each other changed."""
        alone = [column.name for column in self.columns if column.alarms]
        paired = [
            name for pair in self.pairs if not {*pair.columns} & {*alone} for name in pair.columns
        ]
        return tuple(dict.fromkeys(alone + paired))

    @property
    def masked(self) -> tuple[str, ...]:
        """Columns that differ much, but no more than dependent rows can without any drift."""
        return tuple(
            each.name
            for each in self.columns
            if each.inflation >= 1.5
            and not each.alarms
            and each.changes[0].size >= 2 * self.min_shift
        )

    @property
    def shifted(self) -> bool:
        return bool(self.drifted or self.separated)


def compare(
    source: Sketch,
    batch: pd.DataFrame,
    dependence: RowDependence,
    clocks: Collection[str],
    settings: AlarmSettings,
    level: float,
) -> Comparison:
    """The batch has every column of the sketch, and is in order of time if the sketch is."""
    names, n = list(source.rulers), len(source)
    codes = np.vstack([source.codes, code_frame(source.rulers, batch)])
    empty = (codes[:n] == MISSING).all(axis=0) | (codes[n:] == MISSING).all(axis=0)
    skipped = dict.fromkeys(np.array(names, dtype=object)[empty], "empty in one table")
    skipped |= dict.fromkeys(clocks, "tells the time")

    def inflation(scores: Floats) -> DesignEffect:
        return dependence.inflation(scores[:n], scores[n:])

    def raises(test: Change | PairChange | Separation) -> bool:
        return test.p_value <= level and test.size >= settings.min_shift

    of_values = inflation(rank_scores(codes))
    of_gaps, of_new = (inflation((codes == code).astype(np.float32)) for code in (MISSING, UNNAMED))
    results = []
    for at, (name, ruler) in enumerate(source.rulers.items()):
        ours, theirs = tally(codes[:n, at]), tally(codes[n:, at])
        changes, marks = [columns.missing_change(ours, theirs, of_gaps.of(at))], np.empty(0)
        if name in skipped:
            pass
        elif isinstance(ruler, Scale):
            values = as_numbers(batch[name])
            marks = percentiles(values)
            changes[:0] = columns.number_changes(ruler, ours, theirs, values, of_values.of(at))
        else:
            changes[:0] = [
                columns.new_level_change(ruler, ours, theirs, batch[name], of_new.of(at)),
                columns.level_change(ruler, ours, theirs, of_values.of(at)),
            ]
        changes = [
            replace(change, p_value=min(change.p_value * len(names) / _BUDGET[change.aspect], 1))
            for change in changes
        ]
        alarms = tuple(filter(raises, changes))
        changes.sort(key=lambda change: (not raises(change), -change.size))
        factor = 1.0 if name in skipped else float(of_values.factor[at])
        results.append(
            ColumnDrift(name, ruler, tuple(changes), alarms, ours, theirs, marks, factor)
        )
    results.sort(key=lambda column: (not column.alarms, -column.changes[0].size))

    compared = source.select([name for name in names if name not in skipped])
    positions = source.positions(list(compared.rulers))
    separation = _separate(
        compared, codes[:, positions], dependence, of_values.of(positions), settings.seed
    )
    pairs = _pairs(compared, codes[:, positions], of_values.factor[positions], settings.seed)
    return Comparison(
        n,
        len(batch),
        level,
        settings.min_shift,
        tuple(results),
        separation,
        raises(separation),
        tuple(filter(raises, pairs)),
        skipped,
    )


def order_matters(source: Sketch, batch: pd.DataFrame) -> bool:
    """Whether both files are series, as opposed to shuffled or sorted by some column's value."""
    sides = (source.codes, code_frame(source.rulers, batch))
    for at, (name, ruler) in enumerate(source.rulers.items()):
        both = [side[side[:, at] != MISSING, at] for side in sides]
        if isinstance(ruler, Levels):
            both = [pd.factorize(side)[0] for side in both]
            # Many levels, each standing together, are groups and not a sort.
            if both[0].max(initial=0) >= 20:
                continue
        elif ruler.kind == "number":
            both[1] = as_numbers(batch[name].dropna())
        if all(map(is_sorted, both)):
            return False
    return all(is_autocorrelated(rank_scores(side)) for side in reversed(sides))


def _separate(
    source: Sketch, codes: Ints, dependence: RowDependence, inflation: DesignEffect, seed: int
) -> Separation:
    rulers, n = list(source.rulers.values()), len(source)
    second_half = dependence.second_half(n, len(codes), seed)
    odds, gains = batch_log_odds(rulers, tree_matrix(rulers, codes, n), n, second_half, seed)
    if not gains.any():
        return Separation(0.5, 1.0, ())
    shares = gains / gains.sum()
    least = DesignEffect(shares @ inflation.factor, 1 / (shares @ (1 / inflation.freedom)))
    chance = source.distortion.auc
    auc, p_value = separation_test(odds, n, second_half, dependence, least, chance)
    leading = [at for at in np.argsort(-gains)[:5] if gains[at] > gains.max() / 3]
    names = tuple(list(source.rulers)[at] for at in leading)
    return Separation(auc, min(p_value / _BUDGET["classifier"], 1), names, chance)


def _pairs(source: Sketch, codes: Ints, factors: Floats, seed: int) -> list[PairChange]:
    names = source.ordered
    ordered, corrections = source.positions(names), source.distortion.corrections(names)
    sides = [rank_scores(side[:, ordered]) for side in np.split(codes, [len(source)])]
    return [
        replace(pair, p_value=min(pair.p_value / _BUDGET["pairs"], 1))
        for pair in pair_changes(names, sides[0], sides[1], factors[ordered], corrections, seed)
    ]
