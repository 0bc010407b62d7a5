"""Two-sample tests of one column: its distribution, its missing rate, and unseen values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import (
    MISSING,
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
    ours: Floats | float, n: float, theirs: Floats | float, m: float, factor: Floats | float = 1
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
    binning: Bins, ours: Ints, theirs: Ints, cells: pd.Series | None, effects: list[DesignEffect]
) -> tuple[list[Change], Floats]:
    """Every test of a column, and the batch's percentiles. Without `cells`, only its missing rate.

    Here and below, `ours` and `theirs` are the source's and the batch's bin counts.
    """
    (of_values, of_missing, of_new), n, m = effects, ours.sum(), theirs.sum()
    before, after = ours[MISSING] / n, theirs[MISSING] / m
    p_value = two_proportion_test(ours[MISSING], n, theirs[MISSING], m, of_missing.factor)
    size = float(max(cohens_h(before, after), 4 * abs(after - before)))
    p_value = of_missing.t_adjusted(p_value)
    missing = Change("missing", float(p_value), size, "missing", before, after)
    if cells is None:
        return [missing], np.empty(0)
    if isinstance(binning, QuantileBins):
        values = as_numbers(cells)
        changes = _number_changes(binning, ours, theirs, values, of_values)
        return [*changes, missing], percentiles(values)
    new = _new_level_change(binning, ours, theirs, cells, of_new)
    return [new, _level_change(binning, ours, theirs, of_values), missing], np.empty(0)


def _number_changes(
    scale: QuantileBins, ours: Ints, theirs: Ints, values: Floats, effect: DesignEffect
) -> list[Change]:
    values = values[~np.isnan(values)]
    ours, theirs = ours[: len(scale.knots)], theirs[: len(scale.knots)]
    before, after = scale.percentiles, percentiles(values)
    p_value = _rank_tests(ours, theirs, float(effect.factor))
    if len(values) >= _MIN_RANKED and (excess := scale.excess(after[50:51])[0]):
        # A slow series has too few effective rows for ranks to show even a change of unit.
        p_value = 2 * min(p_value, 2 * special.ndtr(-excess / (scale.deviation or 1e-300)))
    distance = np.abs(after - before)[1:-1].mean()
    farthest = np.abs(ours.cumsum() / ours.sum() - theirs.cumsum() / theirs.sum()).max()
    # The earth mover's distance, or for long tails twice the Kolmogorov distance.
    size = max(distance / scale.deviation if scale.deviation else 0, 2 * farthest)

    outside = scale.excess(values) > 0
    # The source's least and greatest values were each outside the range of all the others.
    p_outside = two_proportion_test(0, ours.sum(), outside.sum(), len(values), effect.factor)
    expected, share = 2 / (ours.sum() + 1), outside.mean()
    higher = np.sum(values[outside] > before[-1]) >= outside.sum() / 2
    p_value, p_outside = effect.t_adjusted(np.array([p_value, p_outside])).tolist()
    size_outside = float(cohens_h(expected, max(share, expected)))
    return [
        Change("values", p_value, float(size), *_summary(before, after)),
        Change("new", p_outside, size_outside, "above" if higher else "below", 0.0, float(share)),
    ]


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


def _rank_tests(ours: Ints, theirs: Ints, factor: float) -> float:
    """Wilcoxon's test for a shift, and tests of the tails for a change of spread or shape."""
    n, m = ours.sum(), theirs.sum()
    shares = (ours + theirs) / (n + m)
    cuts = np.unique(np.searchsorted(shares.cumsum(), _CUTS))
    # An atom that holds a cut is tested from both sides.
    cuts = np.unique(np.append(cuts, cuts[shares[cuts] > 0.05] - 1).clip(0))
    ends = np.searchsorted(shares.cumsum(), [[0.1, 0.25], [0.9, 0.75]])
    counts = [
        np.append(below[cuts], below[ends[1]] - below[ends[0]])
        for below in (ours.cumsum(), theirs.cumsum())
    ]
    tails = bonferroni(two_proportion_test(counts[0], n, counts[1], m, factor))
    # The normal curve fits a rank sum badly when most rows are tied.
    if shares.max() > _MAX_TIED or min(n, m) < _MIN_RANKED * factor:
        return tails
    ranks = shares.cumsum() - shares / 2 - 0.5
    variance = shares @ ranks**2 * (1 / n + 1 / m) * factor
    shift = 2 * special.ndtr(-abs(ranks @ (theirs / m - ours / n)) / np.sqrt(variance))
    return bonferroni(np.array([shift, tails]))


def _summary(before: Floats, after: Floats) -> tuple[Measure, float, float]:
    """The statistic that tells most of the change between two sets of percentiles."""
    moves = (after - before)[1:-1]
    if abs(moves.mean()) >= np.abs(moves).mean() / 2:
        if abs(moves[49]) >= abs(moves.mean()) / 2 and len(np.unique(before)) > 20:
            return "median", float(before[50]), float(after[50])
        means = [float(np.mean(side[1:-1])) for side in (before, after)]
        return "mean", means[0], means[1]
    widths = [float(side[90] - side[10]) for side in (before, after)]
    if abs(widths[1] - widths[0]) >= np.abs(moves).mean():
        return "spread", widths[0], widths[1]
    return "shape", float(before[50]), float(after[50])
