"""The tests of one column: its values, its missing rate, and values that the source never had."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import MISSING, UNNAMED, LevelBins, QuantileBins, percentiles
from outfold.analysis.drift.design_effect import DesignEffect
from outfold.analysis.drift.proportions import bonferroni, cohens_h, two_proportion_test
from outfold.analysis.drift.trees import common_levels
from outfold.core.arrays import Floats, Ints

Aspect = Literal["values", "missing", "new"]
# What was measured before and after: a statistic, or the share of rows of some kind.
Measure = Literal["median", "mean", "spread", "shape", "level", "missing", "new", "above", "below"]

_CUTS = (0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98)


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


def missing_change(ours: Ints, theirs: Ints, design_effect: DesignEffect) -> Change:
    """`ours` and `theirs` are tallies of codes, here and below."""
    n, m = ours.sum(), theirs.sum()
    before, after = ours[MISSING] / n, theirs[MISSING] / m
    p_value = design_effect.t_adjusted(
        two_proportion_test(ours[MISSING], n, theirs[MISSING], m, design_effect.factor)
    )
    size = max(cohens_h(before, after), 4 * abs(after - before))
    return Change("missing", float(p_value), float(size), "missing", before, after)


def number_changes(
    scale: QuantileBins, ours: Ints, theirs: Ints, values: Floats, design_effect: DesignEffect
) -> list[Change]:
    values = values[~np.isnan(values)]
    ours, theirs = ours[: len(scale.knots)], theirs[: len(scale.knots)]
    before, after = scale.percentiles, percentiles(values)
    p_value = _order_test(ours, theirs, float(design_effect.factor))
    if len(values) >= 10 and (gap := scale.excess(after[50:51])[0]):
        # A wandering series has too few effective rows for ranks to show even a change of unit.
        p_value = 2 * min(p_value, 2 * special.ndtr(-gap / (scale.deviation or 1e-300)))
    distance = np.abs(after - before)[1:-1].mean()
    farthest = np.abs(ours.cumsum() / ours.sum() - theirs.cumsum() / theirs.sum()).max()
    # The earth mover's distance, or for long tails twice the Kolmogorov distance.
    size = max(distance / scale.deviation if scale.deviation else 0, 2 * farthest)

    outside = scale.excess(values) > 0
    # The source's least and greatest values were each outside the range of all the others.
    p_outside = two_proportion_test(0, ours.sum(), outside.sum(), len(values), design_effect.factor)
    expected, share = 2 / (ours.sum() + 1), outside.mean()
    higher = np.sum(values[outside] > before[-1]) >= outside.sum() / 2
    return [
        Change(
            "values",
            float(design_effect.t_adjusted(p_value)),
            float(size),
            *_summary(before, after),
        ),
        Change(
            "new",
            float(design_effect.t_adjusted(p_outside)),
            float(cohens_h(expected, max(share, expected))),
            "above" if higher else "below",
            0.0,
            float(share),
        ),
    ]


def level_change(
    levels: LevelBins, ours: Ints, theirs: Ints, design_effect: DesignEffect
) -> Change:
    n, m, named = ours[:MISSING].sum(), theirs[:MISSING].sum(), slice(len(levels.names))
    each = two_proportion_test(ours[named], n, theirs[named], m, design_effect.factor)
    common = common_levels(levels, ours, theirs, 8 * float(design_effect.factor))
    table = np.array(
        [[*side[common], all - side[common].sum()] for side, all in ((ours, n), (theirs, m))]
    )
    pooled = table.sum(axis=0) / (n + m)
    full = pooled * min(n, m) >= 8 * design_effect.factor
    gaps, noise = table[1] / m - table[0] / n, pooled * (1 / n + 1 / m) * design_effect.factor
    overall = special.chdtrc(max(len(common), 1), np.sum(gaps[full] ** 2 / noise[full]))
    p_value = float(design_effect.t_adjusted(bonferroni(np.array([bonferroni(each), overall]))))
    if not levels.names:
        return Change("values", 1.0, 0.0, "level", 0.0, 0.0)
    sizes = cohens_h(ours[named] / n, theirs[named] / m)
    # Twice the share of rows that would have to change level, less what chance moves.
    moved = np.sqrt(np.maximum(gaps**2 - noise, 0)).sum()
    top = int(np.lexsort((-sizes, each))[0])
    size = float(max(sizes[top], moved))
    return Change(
        "values", p_value, size, "level", ours[top] / n, theirs[top] / m, (levels.names[top],)
    )


def new_level_change(
    levels: LevelBins, ours: Ints, theirs: Ints, column: pd.Series, design_effect: DesignEffect
) -> Change:
    """More unknown levels than the source's rare ones foretell, or one that is too common."""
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
    changes = [
        Change(
            "new",
            float(
                design_effect.t_adjusted(
                    2 * tries * two_proportion_test(old, n, new, m, design_effect.factor)
                )
            ),
            float(cohens_h(old / n, new / m)),
            "new",
            old / n,
            new / m,
            names,
        )
        for old, new, tries, names in tests
        if new / m > old / n
    ]
    nothing = Change("new", 1.0, 0.0, "new", before, after)
    return min([*changes, nothing], key=lambda change: (not change.size, change.p_value))


def _order_test(ours: Ints, theirs: Ints, factor: float) -> float:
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
    if shares.max() > 0.6 or min(n, m) < 10 * factor:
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
        means = [float(np.mean(marks[1:-1])) for marks in (before, after)]
        return "mean", means[0], means[1]
    widths = [float(marks[90] - marks[10]) for marks in (before, after)]
    if abs(widths[1] - widths[0]) >= np.abs(moves).mean():
        return "spread", widths[0], widths[1]
    return "shape", float(before[50]), float(after[50])
