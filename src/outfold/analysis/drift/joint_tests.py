"""Multivariate drift: a classifier two-sample test (Lopez-Paz and Oquab 2017), and correlations."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from outfold.analysis.drift.binning import BinnedTable, rank_scores
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence
from outfold.analysis.drift.trees import batch_log_odds, tree_matrix
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import sample_positions

_MAX_ROWS = 4_000  # bounds the time of the correlation matrices
_BLOCK = 32  # so many rows of such a matrix stay in the processor's cache


@dataclass(frozen=True)
class ClassifierTest:
    """How well a classifier tells held-out rows of the batch from those of the source."""

    auc: float
    p_value: float
    # The columns that have the highest gain, the highest first.
    columns: tuple[str, ...]
    # The AUC to expect with no drift, which is above 0.5 if the source's rows are synthetic.
    chance: float = 0.5

    @property
    def size(self) -> float:
        """Half the shift of a single column that would separate the tables as well."""
        # Half, because many shifts that are each too small to matter add up here.
        found, expected = special.ndtri(np.clip([self.auc, self.chance], self.chance, 1 - 1e-6))
        return float((found - expected) / np.sqrt(2))


@dataclass(frozen=True)
class CorrelationChange:
    columns: tuple[str, str]
    # Rank correlations.
    before: float
    after: float
    p_value: float

    @property
    def size(self) -> float:
        return abs(self.after - self.before)


def classifier_two_sample_test(
    source: BinnedTable, codes: Ints, dependence: RowDependence, effects: DesignEffect, seed: int
) -> ClassifierTest:
    """`codes` are the source's rows and then the batch's, and `effects` those of the columns.

    Each half of the cross-fitted scores gives a valid rank test. Their mean is valid too, however
    they are correlated. The scores are taken to be no less dependent than their columns.
    """
    bins, sources, chance = list(source.bins.values()), len(source), source.distortion.auc
    second_half = dependence.second_half(sources, len(codes), seed)
    odds, gains = batch_log_odds(
        bins, tree_matrix(bins, codes, sources), sources, second_half, seed
    )
    if not gains.any():
        return ClassifierTest(0.5, 1.0, ())
    leading = [at for at in np.argsort(-gains)[:5] if gains[at] > gains.max() / 3]
    names, shares = tuple(list(source.bins)[at] for at in leading), gains / gains.sum()
    least = DesignEffect(shares @ effects.factor, 1 / (shares @ (1 / effects.freedom)))
    in_batch = np.arange(len(odds)) >= sources
    ranks, areas, deviations = np.zeros(len(odds)), [], []
    for half in (second_half, ~second_half):
        n, m = np.sum(half & ~in_batch), np.sum(half & in_batch)
        if min(n, m) < 5:
            return ClassifierTest(0.5, 1.0, names, chance)
        ranks[half] = (stats.rankdata(odds[half]) - 0.5) / (n + m) - 0.5
        areas.append(0.5 + ranks[half & in_batch].mean() - ranks[half & ~in_batch].mean())
        deviations.append(ranks[half].std() * np.sqrt(1 / n + 1 / m))
    effect = dependence.design_effect(ranks[:sources, None], ranks[sources:, None]).of(0)
    effect = max(effect, least, key=lambda each: float(each.factor))
    deviation = max(np.mean(deviations) * np.sqrt(effect.factor), 1e-12)
    auc = float(np.mean(areas))
    p_value = float(special.stdtr(effect.freedom, (chance - auc) / deviation))
    return ClassifierTest(auc, p_value, names, chance)


def correlation_changes(
    source: BinnedTable, codes: Ints, factors: Floats, seed: int
) -> list[CorrelationChange]:
    """The correlations that changed most surely, from each table's own rank scores.

    Trees find a changed correlation among many columns only by luck. The p-values are Bernstein's
    bound, which holds however skewed the scores are, and allow for the number of pairs.
    """
    names = source.ordered
    ordered, corrections = source.positions(names), source.distortion.corrections(names)
    sides = [rank_scores(side[:, ordered]) for side in np.split(codes, [len(source)])]
    sides = [side[sample_positions(len(side), _MAX_ROWS, seed)] for side in sides]
    varies = np.flatnonzero((sides[0].std(axis=0) > 0.5) & (sides[1].std(axis=0) > 0.5))
    if len(varies) < 2:
        return []
    sides = [side[:, varies] / side[:, varies].std(axis=0) for side in sides]
    n, m = map(len, sides)
    before, after = (side.T @ side / len(side) for side in sides)
    before = np.clip(before + corrections[np.ix_(varies, varies)], -1, 1)
    squares = np.vstack(sides) ** 2
    products, largest = squares.T @ squares / (n + m), np.sqrt(squares.max(axis=0))
    factors = factors[ordered[varies]]

    def surprises(start: int) -> Floats:
        """Of a block of columns with every later column. The whole square would be slow to fill."""
        block = rows, later = slice(start, start + _BLOCK), slice(start, None)
        pooled = (n * before[block] + m * after[block]) / (n + m)
        # A product of two series is no more dependent than the less dependent of them.
        factor = np.minimum.outer(factors[rows], factors[later])
        variance = (products[block] - pooled**2) * (1 / n + 1 / m) * factor
        step = (np.outer(largest[rows], largest[later]) + np.abs(pooled)) * factor / min(n, m)
        changes = np.abs(after[block] - before[block])
        return np.triu(changes**2 / np.maximum(2 * variance + 2 * step * changes / 3, 1e-12), 1)

    surprise, partners = np.empty(len(varies)), np.empty(len(varies), dtype=int)
    for start in range(0, len(varies), _BLOCK):
        found, rows = surprises(start), slice(start, start + _BLOCK)
        surprise[rows], partners[rows] = found.max(axis=1), start + found.argmax(axis=1)
    tries = len(varies) * (len(varies) - 1) / 2
    return [
        CorrelationChange(
            (names[varies[first]], names[varies[second]]),
            float(before[first, second]),
            float(after[first, second]),
            float(min(2 * tries * np.exp(-float(surprise[first])), 1)),
        )
        for first in np.argsort(-surprise)[:10]
        if (second := partners[first]) > first
    ]
