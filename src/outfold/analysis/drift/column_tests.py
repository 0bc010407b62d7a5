"""Two-sample tests of each column: its distribution, its missing rate, and unseen values.

`ours` and `theirs` are the source's and the batch's bin counts. The tests of numbers take a row of
them for each column, because a table may have thousands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import (
    MISSING,
    PERCENTILES,
    UNNAMED,
    Bins,
    LevelBins,
    QuantileBins,
    as_numbers,
    percentiles,
)
from outfold.analysis.drift.design_effect import DesignEffect
from outfold.analysis.drift.trees import common_levels
from outfold.core.arrays import Floats, Ints

Aspect = Literal["values", "missing", "new"]
# What was measured before and after: a statistic, or the share of rows of some kind.
Measure = Literal["median", "mean", "spread", "shape", "level", "missing", "new", "above", "below"]

_CUTS = (0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98)  # where the distributions are compared
_MIN_SHARE = 0.02  # a smaller change in a share does not matter, however rare it was
# The chi-squared and normal approximations need this many independent rows, and not too many ties.
_MIN_EXPECTED, _MIN_RANKED, _MAX_TIED = 8, 10, 0.6


@dataclass(frozen=True)
class Change:
    aspect: Aspect
    p_value: float
    # In standard deviations, or on a scale made to match them.
    size: float
    measure: Measure
    before: float
    after: float
    # The levels that the change is about.
    levels: tuple[str, ...] = ()


def two_proportion_test(
    ours: Floats | float,
    n: Floats | float,
    theirs: Floats | float,
    m: Floats | float,
    factor: Floats | float = 1,
) -> Floats:
    """Two-sided p-values for counts of `ours` in n rows against `theirs` in m rows.

    The likelihood ratio with a continuity correction. It stays near Fisher's exact test far into
    the tails, and unlike that it takes the fractional counts of dependent rows.
    """
    share = np.add(ours, theirs) / (n + m)
    surplus = (theirs - m * share) / factor
    surplus = np.sign(surplus) * np.maximum(np.abs(surplus) - 0.5, 0)
    cells = ((m * share, 1), (m * (1 - share), -1), (n * share, -1), (n * (1 - share), 1))
    ratio = sum(
        special.rel_entr(np.maximum(expected + sign * surplus, 0), np.maximum(expected, 1e-300))
        for expected, sign in ((count / factor, sign) for count, sign in cells)
    )
    return special.erfc(np.sqrt(np.maximum(ratio, 0)))


def cohens_h(before: Floats, after: Floats) -> Floats:
    """Cohen's h, which is about the shift in standard deviations; 0 if too few rows moved."""
    angles = 2 * np.arcsin(np.sqrt(np.clip([before, after], 0, 1)))
    return np.where(np.abs(after - before) >= _MIN_SHARE, np.abs(angles[1] - angles[0]), 0)


def bonferroni(p_values: Floats) -> float:
    """One p-value for the smallest of several."""
    return float(min(np.min(p_values, initial=1) * max(np.size(p_values), 1), 1))


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    binning: Bins
    # The most telling change comes first. Their p-values allow for all the tests made.
    changes: list[Change]
    alarms: tuple[Change, ...]
    source_counts: Ints
    batch_counts: Ints
    # Empty for a category.
    batch_percentiles: Floats
    design_effect: float


def column_changes(
    bins: Sequence[Bins],
    ours: Ints,
    theirs: Ints,
    cells: Sequence[pd.Series | None],
    effects: list[DesignEffect],
) -> list[tuple[list[Change], Floats]]:
    """Each column's tests, and the batch's percentiles. Without cells, only its missing rate."""
    of_values, of_missing, of_new = effects
    found: dict[int, tuple[list[Change], Floats]] = {}
    scales = {}
    for at, (binning, column) in enumerate(zip(bins, cells, strict=True)):
        if column is None:
            found[at] = [], np.empty(0)
        elif isinstance(binning, QuantileBins):
            scales[at] = binning, column
        else:
            new = _new_level_change(binning, ours[at], theirs[at], column, of_new.of(at))
            shares = _level_change(binning, ours[at], theirs[at], of_values.of(at))
            found[at] = [new, shares], np.empty(0)
    if scales:
        rows = np.array(list(scales))
        counts = [side[rows, : len(PERCENTILES)] for side in (ours, theirs)]
        changes = _number_changes(list(scales.values()), counts[0], counts[1], of_values.of(rows))
        found |= zip(scales, changes, strict=True)
    missing = _missing_changes(ours, theirs, of_missing)
    return [([*found[at][0], change], found[at][1]) for at, change in enumerate(missing)]


def _missing_changes(ours: Ints, theirs: Ints, effect: DesignEffect) -> list[Change]:
    n, m = ours.sum(axis=1), theirs.sum(axis=1)
    before, after = ours[:, MISSING] / n, theirs[:, MISSING] / m
    p_values = two_proportion_test(ours[:, MISSING], n, theirs[:, MISSING], m, effect.factor)
    sizes = np.maximum(cohens_h(before, after), 4 * np.abs(after - before))
    rows = np.column_stack([effect.t_adjusted(p_values), sizes, before, after]).tolist()
    return [
        Change("missing", p_value, size, "missing", old, new) for p_value, size, old, new in rows
    ]


def _number_changes(
    columns: list[tuple[QuantileBins, pd.Series]], ours: Ints, theirs: Ints, effect: DesignEffect
) -> list[tuple[list[Change], Floats]]:
    marks, places = zip(*(_against_range(*each) for each in columns), strict=True)
    count, outside, above, excess = np.array(places).T
    before, after = np.array([scale.percentiles for scale, _ in columns]), np.array(marks)
    deviation = np.array([scale.deviation for scale, _ in columns])
    n, m = ours.sum(axis=1), theirs.sum(axis=1)

    p_values = _rank_tests(ours, theirs, effect.factor)
    # A slow series has too few effective rows for ranks to show even a change of unit.
    with np.errstate(over="ignore"):
        beyond = 2 * special.ndtr(-excess / np.where(deviation, deviation, 1e-300))
    is_beyond = (count >= _MIN_RANKED) & (excess > 0)
    p_values = effect.t_adjusted(np.where(is_beyond, 2 * np.minimum(p_values, beyond), p_values))
    distance = np.abs(after - before)[:, 1:-1].mean(axis=1)
    apart = ours.cumsum(axis=1) / n[:, None] - theirs.cumsum(axis=1) / m[:, None]
    # The earth mover's distance, or for long tails twice the Kolmogorov distance.
    sizes = np.fmax(
        distance / np.where(deviation, deviation, np.inf), 2 * np.abs(apart).max(axis=1)
    )

    # The source's least and greatest values were each outside the range of all the others.
    p_outside = effect.t_adjusted(two_proportion_test(0, n, outside, count, effect.factor))
    expected, shares = 2 / (n + 1), outside / count
    sizes_outside = cohens_h(expected, np.maximum(shares, expected))
    found = []
    for at, summary in enumerate(_summaries(before, after)):
        side: Measure = "above" if above[at] >= outside[at] / 2 else "below"
        new = float(p_outside[at]), float(sizes_outside[at]), side, 0.0, float(shares[at])
        values = Change("values", float(p_values[at]), float(sizes[at]), *summary)
        found.append(([values, Change("new", *new)], marks[at]))
    return found


def _against_range(scale: QuantileBins, column: pd.Series) -> tuple[Floats, list[float]]:
    """The percentiles; the values in all, outside the range and above it; the median's excess."""
    values = as_numbers(column)
    values = values[~np.isnan(values)]
    marks, outside = percentiles(values), values[scale.excess(values) > 0]
    above = np.count_nonzero(outside > scale.percentiles[-1])
    return marks, [len(values), len(outside), int(above), scale.excess(marks[50:51])[0]]


def _level_change(levels: LevelBins, ours: Ints, theirs: Ints, effect: DesignEffect) -> Change:
    n, m, named = ours[:MISSING].sum(), theirs[:MISSING].sum(), slice(len(levels.names))
    each = two_proportion_test(ours[named], n, theirs[named], m, effect.factor)
    common = common_levels(levels, ours, theirs, _MIN_EXPECTED * float(effect.factor))
    table = np.array(
        [[*side[common], all - side[common].sum()] for side, all in ((ours, n), (theirs, m))]
    )
    pooled = table.sum(axis=0) / (n + m)
    full = pooled * min(n, m) >= _MIN_EXPECTED * effect.factor
    differences, noise = table[1] / m - table[0] / n, pooled * (1 / n + 1 / m) * effect.factor
    overall = special.chdtrc(max(len(common), 1), np.sum(differences[full] ** 2 / noise[full]))
    p_value = float(effect.t_adjusted(bonferroni(np.array([bonferroni(each), overall]))))
    if not levels.names:
        return Change("values", 1.0, 0.0, "level", 0.0, 0.0)
    sizes = cohens_h(ours[named] / n, theirs[named] / m)
    # Twice the share of rows that would have to change level, less what chance moves.
    moved = np.sqrt(np.maximum(differences**2 - noise, 0)).sum()
    top = int(np.lexsort((-sizes, each))[0])
    size = float(max(sizes[top], moved))
    return Change(
        "values", p_value, size, "level", ours[top] / n, theirs[top] / m, (levels.names[top],)
    )


def _new_level_change(
    levels: LevelBins, ours: Ints, theirs: Ints, column: pd.Series, effect: DesignEffect
) -> Change:
    """More unknown levels than the source's rare ones predict, or one that is too common."""
    n, m = ours[:MISSING].sum(), theirs[:MISSING].sum()
    before, after = levels.expected_unseen / n, theirs[UNNAMED] / m
    if not after:
        return Change("new", 1.0, 0.0, "new", before, 0.0)
    counts = column.value_counts()
    counts = counts[(counts > 0) & ~counts.index.astype(str).isin(levels.names)]
    # The most rows that the source can have had of a level which it does not name.
    unseen = min(levels.min_rows - 1, ours[UNNAMED])
    tests = [
        (levels.expected_unseen, theirs[UNNAMED], 1, tuple(map(str, counts.index[:3]))),
        (unseen, counts.iloc[0], len(counts), (str(counts.index[0]),)),
    ]
    changes = []
    for old, new, tries, names in tests:
        if new / m > old / n:
            p_value = effect.t_adjusted(
                2 * tries * two_proportion_test(old, n, new, m, effect.factor)
            )
            size = float(cohens_h(old / n, new / m))
            changes.append(Change("new", float(p_value), size, "new", old / n, new / m, names))
    nothing = Change("new", 1.0, 0.0, "new", before, after)
    return min([*changes, nothing], key=lambda change: (not change.size, change.p_value))


def _rank_tests(ours: Ints, theirs: Ints, factor: Floats) -> Floats:
    """Wilcoxon's test for a shift, and tests of the tails for a change of spread or shape."""
    n, m = ours.sum(axis=1, keepdims=True), theirs.sum(axis=1, keepdims=True)
    shares, rows = (ours + theirs) / (n + m), np.arange(len(ours))[:, None]
    up_to = shares.cumsum(axis=1)
    cuts, lows, highs = (
        np.sum(up_to[:, :, None] < levels, axis=1) for levels in (_CUTS, (0.1, 0.25), (0.9, 0.75))
    )
    # An atom that holds a cut is tested from both sides.
    cuts = np.sort(np.hstack([cuts, cuts - (shares[rows, cuts] > 0.05)]).clip(0))
    counts = [
        np.hstack([below[rows, cuts], below[rows, highs] - below[rows, lows]])
        for below in (ours.cumsum(axis=1), theirs.cumsum(axis=1))
    ]
    least = two_proportion_test(counts[0], n, counts[1], m, factor[:, None]).min(axis=1)
    tails = np.minimum(least * (_distinct_in_order(cuts) + lows.shape[1]), 1)

    ranks = up_to - shares / 2 - 0.5
    variance = np.vecdot(shares, ranks**2) * (1 / n + 1 / m)[:, 0] * factor
    moved = np.abs(np.vecdot(ranks, theirs / m - ours / n))
    # The normal curve fits a rank sum badly when most rows are tied.
    fits = (shares.max(axis=1) <= _MAX_TIED) & (np.minimum(n, m)[:, 0] >= _MIN_RANKED * factor)
    shift = 2 * special.ndtr(-moved / np.sqrt(np.where(fits, variance, 1)))
    return np.where(fits, np.minimum(2 * np.minimum(shift, tails), 1), tails)


def _distinct_in_order(rows: Floats) -> Ints:
    return 1 + np.count_nonzero(rows[:, 1:] != rows[:, :-1], axis=1)


def _summaries(before: Floats, after: Floats) -> list[tuple[Measure, float, float]]:
    """For each pair of rows of percentiles, the statistic that tells most of the change."""
    sides, moves = np.array([before, after]), (after - before)[:, 1:-1]
    net, gross = np.abs(moves.mean(axis=1)), np.abs(moves).mean(axis=1)
    medians, means = sides[:, :, 50], sides[:, :, 1:-1].mean(axis=2)
    widths = sides[:, :, 90] - sides[:, :, 10]
    shifted, smooth = net >= gross / 2, _distinct_in_order(before) > 20
    # The first that applies.
    choices: list[tuple[Measure, Floats, Ints]] = [
        ("median", medians, shifted & smooth & (np.abs(moves[:, 49]) >= net / 2)),
        ("mean", means, shifted),
        ("spread", widths, np.abs(widths[1] - widths[0]) >= gross),
        ("shape", medians, np.ones(len(before), dtype=bool)),
    ]
    chosen = (choices[at] for at in np.argmax([applies for *_, applies in choices], axis=0))
    return [
        (measure, float(values[0, at]), float(values[1, at]))
        for at, (measure, values, _) in enumerate(chosen)
    ]
