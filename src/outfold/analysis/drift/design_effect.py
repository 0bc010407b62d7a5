"""The design effect: how much dependent rows inflate the variance of a difference in means.

For groups it follows from the intraclass correlation, by one-way analysis of variance. For a time
series it follows from the long-run variance, by the equal-weighted cosine estimator.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, special

from outfold.core.arrays import Floats, Ints
from outfold.core.stats import group_sums
from outfold.core.storage import storable

_MIN_COSINES = 8  # they are the degrees of freedom of a long-run variance
_CERTAIN = 1e9  # degrees of freedom at which Student's t is the normal distribution
# False findings of autocorrelation cost the drift tests power, so these levels are strict: for any
# column of a table, for one column, and for a step in the spectrum.
_TABLE_LEVEL, _COLUMN_LEVEL, _FLAT_QUANTILE = 0.002, 0.001, 0.995
_MAX_SEEN_EFFECT = 3  # tables that differ by more do not share their slow movements after all


@dataclass(frozen=True)
class DesignEffect:
    """For each column, the design effect and its degrees of freedom."""

    factor: Floats
    freedom: Floats

    def t_adjusted(self, p_values: Floats | float) -> Floats:
        """Two-sided p-values that took the factor as exact, read from Student's t instead."""
        return 2 * special.stdtr(self.freedom, special.ndtri(np.clip(p_values, 1e-300, 1) / 2))

    def of(self, column: int | Ints) -> "DesignEffect":
        return DesignEffect(self.factor[column], self.freedom[column])


@storable("row_dependence")
@dataclass(frozen=True)
class RowDependence:
    # Group numbers that the two tables share. The batch's may be unknown.
    source_groups: Ints | None = None
    batch_groups: Ints | None = None
    # If the rows are in order of time: how many times longer the source lasted than the batch.
    duration_ratio: float | None = None

    def design_effect(self, source: Floats, batch: Floats) -> DesignEffect:
        """The design effect on the difference between the means of each column of scores."""
        factor, freedom = np.ones(source.shape[1]), np.full(source.shape[1], _CERTAIN)
        effects = []
        if self.source_groups is not None:
            effects.append(_group_effect(source, batch, self.source_groups, self.batch_groups))
        if self.duration_ratio is not None and len(source) >= 2 * _MIN_COSINES:
            effects.append(_time_effect(source, batch, self.duration_ratio))
        for effect in effects:
            # Groups that stand together in the file also look like a series: count them once.
            freedom = np.where(effect.factor > factor, effect.freedom, freedom)
            factor = np.maximum(factor, effect.factor)
        return DesignEffect(factor, freedom)

    def expected_factor(self, source: Floats, rows: int) -> float:
        """The factor for a score that only the source has, against a batch of so many rows."""
        unseen = np.zeros((rows, 1))
        return float(
            replace(self, batch_groups=None).design_effect(source[:, None], unseen).factor[0]
        )

    def among(self, source_rows: Ints) -> "RowDependence":
        groups = self.source_groups
        return replace(self, source_groups=None if groups is None else groups[source_rows])

    def second_half(self, sources: int, count: int, seed: int) -> Ints:
        """A split of the stacked rows that keeps dependent rows on one side."""
        generator = np.random.default_rng(seed)
        sides = []
        for groups, size in ((self.source_groups, sources), (self.batch_groups, count - sources)):
            if groups is not None and len(np.unique(groups)) > 3:
                # The same draw for a group in both tables.
                sides.append(np.random.default_rng(seed).random(groups.max() + 1)[groups] < 0.5)
            elif self.duration_ratio is not None:
                sides.append(np.arange(size) * 4 // size % 2 == 1)
            else:
                sides.append(generator.permutation(size) % 2 == 1)
        return np.concatenate(sides)


def is_autocorrelated(scores: Floats) -> bool:
    """Whether any column is significantly autocorrelated, with Bonferroni's correction."""
    if len(scores) < 2 * _MIN_COSINES or not scores.shape[1]:
        return False
    factor, cosines = _long_run_variance(_low_frequencies(scores) ** 2 / _variance(scores))
    return bool(special.chdtrc(cosines, factor * cosines).min() < _TABLE_LEVEL / scores.shape[1])


def _variance(scores: Floats) -> Floats:
    return np.maximum(scores.var(axis=0, dtype=float), 1e-12)


def _group_effect(source: Floats, batch: Floats, ours: Ints, theirs: Ints | None) -> DesignEffect:
    """Kish's design effect, for groups of unequal size that both tables may share."""
    between, within, groups, rows, scale = np.zeros(source.shape[1]), 0.0, 0, 0, 0.0
    for scores, numbers in ((source, ours), (batch, theirs)):
        if numbers is not None:
            centred = scores - scores.mean(axis=0, dtype=float)
            sizes, sums = group_sums(centred, numbers)
            explained = (sums**2 / sizes[:, None]).sum(axis=0)
            between, within = between + explained, within + (centred**2).sum(axis=0) - explained
            groups, rows = groups + len(sizes) - 1, rows + len(scores) - len(sizes)
            scale += len(scores) - sizes @ sizes / len(scores)
    noise = np.maximum(within, 0) / max(rows, 1)
    signal = np.maximum(between - groups * noise, 0) / max(scale, 1) * (rows > 0)
    icc = signal / np.maximum(signal + noise, 1e-12)

    n, m = len(source), len(batch)
    if theirs is None:
        typical = float(np.mean(np.bincount(ours)[ours]))
        concentration = typical / n + min(typical, m) / m
    else:
        size = max(ours.max(), theirs.max()) + 1
        weights = np.bincount(ours, minlength=size) / n - np.bincount(theirs, minlength=size) / m
        concentration = float(weights @ weights)
    factor = np.maximum(1 - icc + icc * concentration / (1 / n + 1 / m), 1)
    # Satterthwaite: only the part of the factor above 1 rests on the number of groups.
    return DesignEffect(factor, max(groups, 1) / np.maximum((1 - 1 / factor) ** 2, 1 / _CERTAIN))


def _time_effect(source: Floats, batch: Floats, duration_ratio: float) -> DesignEffect:
    """From the source's slowest cosines, which vary as much as its mean does."""
    n, m = len(source), len(batch)
    ours, variance = _low_frequencies(source), _variance(source)
    long_run, cosines = _long_run_variance(ours**2 / variance)
    significant = special.chdtrc(cosines, long_run * cosines) < _COLUMN_LEVEL
    of_source = np.where(significant, long_run - 1, 0) / n
    # However short the batch, it differs by no more than all its low-frequency variance.
    slow_share = np.minimum(np.maximum((ours**2).sum(axis=0) / variance - len(ours), 0) / n * 2, 1)
    of_batch = np.minimum(of_source * duration_ratio, np.maximum(slow_share, of_source))
    factor = 1 + (of_source + of_batch) / (1 / n + 1 / m)
    if m >= 4 * _MIN_COSINES:
        # Tables that rise and fall together, such as two samples of one period, differ by less.
        first = ours[:_MIN_COSINES] / n**0.5
        second = _low_frequencies(batch)[:_MIN_COSINES] / m**0.5
        apart, together = ((first - second) ** 2).mean(axis=0), (first * second).mean(axis=0)
        seen = apart / variance / (1 / n + 1 / m)
        alike = significant @ (together / variance) > 2 * significant @ (apart / variance)
        factor = np.where(alike & (seen < _MAX_SEEN_EFFECT), np.clip(seen, 1, factor), factor)
    return DesignEffect(factor, cosines / np.maximum((1 - 1 / factor) ** 2, 1 / _CERTAIN))


def _low_frequencies(scores: Floats) -> Floats:
    """The lowest frequencies of the discrete cosine transform, without the mean."""
    return fft.dct(scores, axis=0, norm="ortho")[1 : max(len(scores) // 4, _MIN_COSINES) + 1]


def _long_run_variance(power: Floats) -> tuple[Floats, Floats]:
    """The mean power of the low frequencies over which the spectrum is flat, and their number."""
    total = np.cumsum(power, axis=0, dtype=float)
    counts = _MIN_COSINES * 2 ** np.arange(int(np.log2(len(power) / _MIN_COSINES)) + 1)
    chosen = np.zeros(power.shape[1], dtype=int)
    going = np.ones(power.shape[1], dtype=bool)
    for count in counts[:-1]:
        end = min(4 * count, len(power))
        slow, faster = total[count - 1] / count, (total[end - 1] - total[count - 1]) / (end - count)
        going &= slow <= special.fdtri(count, end - count, _FLAT_QUANTILE) * faster
        # Cosines with over a third of all the variance reach past the flat part of the spectrum.
        going &= total[2 * count - 1] <= 4 * len(power) / 3
        chosen += going
    cosines = counts[chosen]
    return total[cosines - 1, np.arange(len(cosines))] / cosines, cosines.astype(float)
