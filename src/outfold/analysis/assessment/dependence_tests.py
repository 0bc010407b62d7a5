"""Test whether random folds flatter: a probe model's score on them against blocked folds.

Blocked folds hold out whole entities (group k-fold) or later times (forward chaining). Both kinds
score the same rows, and the differences in loss get a paired test across entities or periods.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from outfold.analysis.probe import (
    MAX_ROWS,
    ProbeLosses,
    eligible_rows,
    probe_losses,
    sample_by_group,
    splits_within,
    stratified_sample,
    with_features,
    with_strongest_features,
)
from outfold.core.arrays import Ints
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.entity_columns import EntityColumn, aliases
from outfold.data.structure.groups import MIN_SAMPLED_GROUPS
from outfold.data.structure.time_columns import TimeColumn
from outfold.learn.resampling.folds import Folds, splits_of
from outfold.learn.resampling.forward_chaining import forward_splits, time_blocks
from outfold.learn.resampling.kfold import grouped_folds
from outfold.learn.resampling.plan import make_folds

MIN_ROWS = 20  # with fewer, the probe model learns nothing
PROBE_FOLDS = 3  # fewer than the search's, as only a large gap matters
WORSE_BY = 1.05  # a smaller gap is not worth the noisier score of blocked folds
# An entity is tested only on the strength of other clues, so it needs less proof.
SIGNIFICANCE = {"group": 0.1, "time": 0.025}
# On few rows, one set of folds can look worse by luck, so an alarm must outlast several.
FEW_ROWS, REPEATS = 600, 4
MIN_TRAINING_SHARE = 0.45  # so that forward folds train on about as many rows as random ones
ROWS_PER_BLOCK = 10  # of time: about what a leaf of a forest would single out
PERIODS = 16  # enough pairs for a test, yet long enough to be nearly independent
MISLEADS_BY = 1.01  # a time column keeps its place as a feature in a near tie


@dataclass(frozen=True)
class DependenceTest:
    """The probe model's scores on the same rows, with random folds and blocked by a column."""

    kind: Literal["group", "time"]
    column: str
    random: float
    blocked: float
    p_value: float
    clues: tuple[str, ...] = ()

    @property
    def ratio(self) -> float:
        return self.blocked / max(self.random, 1e-300)

    @property
    def worse(self) -> bool:
        return self.ratio >= WORSE_BY and self.p_value <= SIGNIFICANCE[self.kind]


def with_category(problem: Problem, name: str, codes: Ints) -> Problem:
    """The probe model is too coarse to pick out one ID or one week from a number, as a forest
    would. From a category, it can."""
    codes, levels = pd.factorize(codes)
    features = problem.features.copy(deep=False)
    features[name] = pd.Categorical.from_codes(codes, pd.RangeIndex(len(levels)).astype(str))
    return replace(problem, features=features)


def group_dependence(problem: Problem, entity: EntityColumn, seed: int) -> DependenceTest | None:
    rows = eligible_rows(problem)
    rows = sample_by_group(problem, rows, entity.groups[rows], seed)
    groups = pd.factorize(entity.groups[rows])[0]
    if groups.max() < PROBE_FOLDS:
        return None
    sample = problem.take(rows)
    sample = sample.without(dict.fromkeys(aliases(sample, entity.name, groups), ""))
    sample = with_strongest_features(sample)
    known = with_category(sample, entity.name, groups)

    def both_ways(seed: int) -> tuple[ProbeLosses, ProbeLosses]:
        splits = splits_of(grouped_folds(groups, sample.y, PROBE_FOLDS, seed))
        return _on_random_folds(known, seed), probe_losses(sample, splits, seed)

    first = both_ways(seed)
    found = DependenceTest("group", entity.name, *_paired_test(*first, groups), entity.clues)
    if not found.worse:
        return found
    repeats = [first, *map(both_ways, _further_seeds(sample, seed))]
    return _rescored(found, *map(_averaged, zip(*repeats, strict=True)))


def time_dependence(problem: Problem, time: TimeColumn, seed: int) -> DependenceTest | None:
    rows = eligible_rows(problem)
    rows = rows[~np.isnan(time.times[rows])]
    if len(rows) > MAX_ROWS:
        # Unbroken runs, as thinning would hide the autocorrelation.
        shuffled = np.random.default_rng(seed).permutation(rows)
        rows = shuffled[np.argsort(time.times[shuffled], kind="stable")]
        runs = np.arange(len(rows)) // (MAX_ROWS // MIN_SAMPLED_GROUPS)
        rows = sample_by_group(problem, rows, runs, seed)
    times = time.times[rows]
    # The last two fifths are scored.
    splits = forward_splits(times, 4, None)[-2:] if len(rows) >= MIN_ROWS else ()
    splits = tuple(s for s in splits if len(s[0]) >= MIN_TRAINING_SHARE * len(rows)) or splits[-1:]
    if not splits:
        return None
    sample = with_strongest_features(problem.take(rows))
    blocks = time_blocks(times, len(rows) // ROWS_PER_BLOCK)
    known = with_category(sample, f"block of {time.name}", blocks)
    random, blocked = _on_random_folds(known, seed), probe_losses(sample, splits, seed)

    # Where a few times hold all the rows, each is cut into parts, to have enough to test.
    scored = np.random.default_rng(seed).permutation(blocked.scored)
    scored = scored[np.argsort(times[scored], kind="stable")]
    periods = np.zeros(len(rows), dtype=int)
    periods[scored] = np.arange(len(scored)) * PERIODS // len(scored)
    found = DependenceTest("time", time.name, *_paired_test(random, blocked, periods))
    if not found.worse:
        return found

    random = _averaged(
        [random, *(_on_random_folds(known, s) for s in _further_seeds(sample, seed))]
    )
    if time.name in sample.features and sample.features.shape[1] > 1:
        # A chance dip at the end of the past is carried into every later row. That is no
        # dependence, and the delivered model would go without the time column.
        without = probe_losses(sample.without({time.name: ""}), splits, seed)
        blocked = min(blocked, without, key=ProbeLosses.score)
    return _rescored(found, random, blocked)


def time_misleads(problem: Problem, folds: Folds, time: str, seed: int) -> bool:
    """Whether later rows are predicted better without their time, as when the level wanders and
    returns: a model then extrapolates the last level, or a chance trend, far into the future."""
    positions, sample = stratified_sample(problem, seed)
    splits = splits_within(folds.splits, positions, len(problem))
    if len(sample) < MIN_ROWS or not splits:
        return False
    others = list(with_strongest_features(sample.without({time: ""})).features)
    with_time, without = (
        probe_losses(with_features(sample, names), splits, seed).score()
        for names in ([*others, time], others)
    )
    return with_time > MISLEADS_BY * without


def _on_random_folds(sample: Problem, seed: int) -> ProbeLosses:
    folds = make_folds(sample, FoldSettings(folds=PROBE_FOLDS, seed=seed))
    return probe_losses(sample, folds.splits, seed)


def _further_seeds(sample: Problem, seed: int) -> range:
    return range(seed + 1, seed + (REPEATS if len(sample) < FEW_ROWS else 1))


def _averaged(repeats: Sequence[ProbeLosses]) -> ProbeLosses:
    return ProbeLosses(repeats[0].problem, np.mean([each.losses for each in repeats], axis=0))


def _rescored(found: DependenceTest, random: ProbeLosses, blocked: ProbeLosses) -> DependenceTest:
    """The gap is significant, and must now keep its size on the repeats."""
    return replace(found, random=random.score(blocked.scored), blocked=blocked.score())


def _paired_test(
    random: ProbeLosses, blocked: ProbeLosses, units: Ints
) -> tuple[float, float, float]:
    """Both scores, and the one-sided p-value of the gap between them, summed within each unit."""
    rows, p_value = blocked.scored, 1.0
    by_row = (blocked.losses - random.losses)[rows] * blocked.problem.weights[rows]
    gaps = np.bincount(pd.factorize(units[rows])[0], weights=by_row)
    if gaps.std() != 0:
        # The t test sees a few large gaps, the signed-rank test many uneven ones: either will do.
        by_mean = stats.t.sf(gaps.mean() / stats.sem(gaps), len(gaps) - 1)
        by_rank = stats.wilcoxon(gaps, alternative="greater", method="asymptotic").pvalue
        p_value = float(min(by_mean, by_rank))
    return random.score(rows), blocked.score(rows), p_value
