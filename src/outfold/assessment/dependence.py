"""Choose the folds: as the settings say or, where they are silent, as trials on the data show."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from outfold.arrays import Floats, Ints
from outfold.assessment.entity_columns import Entity, aliases, find_entities
from outfold.assessment.probe import (
    MOST_ROWS,
    Trial,
    eligible_rows,
    figure,
    narrowed,
    rare_rows,
    run_trial,
    score_name,
    whole_units,
)
from outfold.assessment.recodings import find_recodings
from outfold.assessment.time_columns import Clock, find_clocks
from outfold.errors import listing
from outfold.findings import Finding
from outfold.problem import Problem
from outfold.resampling.folds import Folds, splits_of
from outfold.resampling.forward import forward_splits, time_blocks
from outfold.resampling.grouped import grouped_folds
from outfold.resampling.plan import DEFAULT_FOLDS, make_folds, time_folds
from outfold.settings.folds import FoldSettings

CODE = "dependent_rows"
FEWEST_ROWS = 20
MOST_TRIED = 2
TRIAL_FOLDS = 3
# Really worse is worse by this factor, and by more than luck across the entities or periods.
WORSE_BY = 1.05
SIGNIFICANCE = 0.025
ROWS_PER_SPELL = 10
PERIODS = 16


@dataclass(frozen=True)
class Comparison:
    """A quick model's scores on the same rows: with random folds, and with a column honoured."""

    kind: Literal["group", "time"]
    column: str
    random: float
    honoured: float
    p_value: float
    clues: tuple[str, ...] = ()

    @property
    def ratio(self) -> float:
        return self.honoured / max(self.random, 1e-300)

    @property
    def worse(self) -> bool:
        return self.ratio >= WORSE_BY and self.p_value <= SIGNIFICANCE


@dataclass(frozen=True)
class FoldPlan:
    # Without the features that only name a group or a period which new rows will not share.
    problem: Problem
    folds: Folds
    findings: tuple[Finding, ...]
    comparisons: tuple[Comparison, ...] = ()


def plan_folds(problem: Problem, settings: FoldSettings, keep: Collection[str] = ()) -> FoldPlan:
    if settings.structure:
        message = "The folds follow the columns that were named, so no others were tried."
        finding = Finding(CODE, "passed", message, settings.structure)
        return _plan(problem, make_folds(problem, settings), finding, keep)
    if settings.independent or len(eligible_rows(problem)) < FEWEST_ROWS:
        reason = "--independent says that they are not" if settings.independent else "too few rows"
        finding = Finding(CODE, "not_run", f"Rows were not tested for dependence: {reason}.")
        return _plan(problem, make_folds(problem, settings), finding, keep)

    clocks = find_clocks(problem, MOST_TRIED)
    entities = find_entities(problem, clocks, MOST_TRIED)
    tried = problem
    if clocks or entities:
        # A copy of the target would give every trial a perfect score.
        spared = {*keep, *(clock.name for clock in clocks)}
        tried = problem.without(dict.fromkeys(find_recodings(problem, spared), ""))
    by_group = [_try_entity(tried, entity, settings.seed) for entity in entities]
    group = _worst(by_group)
    if group is not None:
        # Later rows of known entities are scored by a model that can tell them apart.
        known = next(entity for entity in entities if entity.name == group.column)
        tried = _with_levels(tried, known.name, known.groups)
    by_time = [_try_clock(tried, clock, settings.seed) for clock in clocks]
    time = _worst(by_time)
    comparisons = tuple(filter(None, by_group + by_time))

    if group is not None:
        folds = make_folds(problem, settings.model_copy(update={"group": group.column}))
        finding = _group_finding(problem, group, time or next(filter(None, by_time), None))
    elif time is not None:
        times = next(clock.times for clock in clocks if clock.name == time.column)
        folds = time_folds(problem, time.column, times, settings.folds or DEFAULT_FOLDS)
        finding = _time_finding(problem, time)
    else:
        folds, finding = make_folds(problem, settings), _quiet_finding(comparisons)
    return replace(_plan(problem, folds, finding, keep), comparisons=comparisons)


def _plan(problem: Problem, folds: Folds, finding: Finding, keep: Collection[str]) -> FoldPlan:
    reasons = {}
    if folds.kind in ("group", "group_time") and folds.column is not None:
        names = aliases(problem, folds.column, folds.units)
        reasons |= dict.fromkeys(names, "names the groups that are held out")
    clock = {"time": folds.column, "group_time": folds.second_column}.get(folds.kind)
    if clock in problem.features and problem.features[clock].dtype.kind not in "fM":
        reasons[str(clock)] = "names periods that will not come again"
    reasons = {name: reason for name, reason in reasons.items() if name not in keep}
    if 0 < len(reasons) < problem.features.shape[1]:
        problem = problem.without(reasons)
    return FoldPlan(problem, folds, (finding, *folds.findings))


def _worst(comparisons: list[Comparison | None]) -> Comparison | None:
    worse = [found for found in comparisons if found is not None and found.worse]
    return max(worse, key=lambda found: found.ratio, default=None)


def _with_levels(problem: Problem, name: str, codes: Ints) -> Problem:
    """The quick model is too coarse to pick out one ID or one week from a number, as a forest
    would. As a category, it can."""
    codes, levels = pd.factorize(codes)
    column = pd.Categorical.from_codes(codes, pd.RangeIndex(len(levels)).astype(str))
    features = problem.features.copy(deep=False)
    features[name] = column
    return replace(problem, features=features)


def _on_random_folds(sample: Problem, seed: int) -> Trial:
    return run_trial(
        sample, make_folds(sample, FoldSettings(folds=TRIAL_FOLDS, seed=seed)).splits, seed
    )


def _try_entity(problem: Problem, entity: Entity, seed: int) -> Comparison | None:
    rows = eligible_rows(problem)
    rows = rows[whole_units(entity.groups[rows], MOST_ROWS, seed, rare_rows(problem, rows))]
    groups = pd.factorize(entity.groups[rows])[0]
    if groups.max() < TRIAL_FOLDS:
        return None
    sample = problem.take(rows)
    sample = narrowed(sample.without(dict.fromkeys(aliases(sample, entity.name, groups), "")))
    random = _on_random_folds(_with_levels(sample, entity.name, groups), seed)
    honoured = run_trial(
        sample, splits_of(grouped_folds(groups, sample.y, TRIAL_FOLDS, seed)), seed
    )
    return Comparison("group", entity.name, *_compare(random, honoured, groups), entity.clues)


def _try_clock(problem: Problem, clock: Clock, seed: int) -> Comparison | None:
    rows = eligible_rows(problem)
    rows = rows[~np.isnan(clock.times[rows])]
    if len(rows) > MOST_ROWS:
        # Unbroken runs, as thinning would hide how alike neighbouring rows are.
        shuffled = np.random.default_rng(seed).permutation(rows)
        rows = shuffled[np.argsort(clock.times[shuffled], kind="stable")]
        runs = np.arange(len(rows)) // (MOST_ROWS // 40)
        rows = rows[whole_units(runs, MOST_ROWS, seed, rare_rows(problem, rows))]
    times = clock.times[rows]
    # The last two fifths, so that both trials train on about as many rows.
    splits = forward_splits(times, 4, None)[-2:] if len(rows) >= FEWEST_ROWS else ()
    if not splits:
        return None
    sample = narrowed(problem.take(rows))
    spells = time_blocks(times, len(rows) // ROWS_PER_SPELL)
    random = _on_random_folds(_with_levels(sample, f"spell of {clock.name}", spells), seed)
    honoured = run_trial(sample, splits, seed)

    # Where a few times hold all the rows, each is cut into parts, to have enough to test.
    scored = honoured.scored
    periods = np.zeros(len(rows), dtype=int)
    periods[scored[np.argsort(times[scored], kind="stable")]] = (
        np.arange(len(scored)) * PERIODS // len(scored)
    )
    return Comparison("time", clock.name, *_compare(random, honoured, periods))


def _compare(random: Trial, honoured: Trial, units: Ints) -> tuple[float, float, float]:
    """Both scores, and the chance of so large a gap if honouring the units cost nothing."""
    rows = honoured.scored
    gaps = (honoured.losses - random.losses)[rows] * honoured.problem.weights[rows]
    sums = np.bincount(pd.factorize(units[rows])[0], weights=gaps)
    return random.score(rows), honoured.score(rows), _chance_of(sums)


def _chance_of(gaps: Floats) -> float:
    """The t test sees a few large gaps, the signed-rank test many uneven ones: either will do."""
    if len(gaps) < 2 or gaps.std() == 0:
        return 1.0
    by_mean = stats.t.sf(gaps.mean() / stats.sem(gaps), len(gaps) - 1)
    by_rank = stats.wilcoxon(gaps, alternative="greater", method="asymptotic").pvalue
    return float(min(by_mean, by_rank))


def _group_finding(problem: Problem, group: Comparison, time: Comparison | None) -> Finding:
    message = (
        f"Rows share a {group.column!r}, so random folds would flatter: a quick model's "
        f"{score_name(problem.target)} is {figure(group.random)} on them, but "
        f"{figure(group.honoured)} for a new {group.column!r}. The score is for new ones. "
    )
    if time is None:
        message += "If you will only predict for those in this table, pass --independent."
    else:
        message += (
            f"For later rows of those in this table it is {figure(time.honoured)}: if that is what "
            f"you will predict, pass --time {shlex.quote(time.column)}."
        )
    return Finding(CODE, "warned", message, (group.column,), value=group.ratio, threshold=WORSE_BY)


def _time_finding(problem: Problem, time: Comparison) -> Finding:
    message = (
        f"Rows close in {time.column!r} are alike, so random folds would flatter: a quick model's "
        f"{score_name(problem.target)} is {figure(time.random)} on them, but "
        f"{figure(time.honoured)} when it predicts later rows from earlier ones. The score is for "
        "later rows. If you will only fill in the same period, pass --independent."
    )
    return Finding(CODE, "warned", message, (time.column,), value=time.ratio, threshold=WORSE_BY)


def _quiet_finding(comparisons: tuple[Comparison, ...]) -> Finding:
    if not comparisons:
        return Finding(CODE, "passed", "No column looks like a repeated entity or like time.")
    names = tuple(found.column for found in comparisons)
    message = f"Folds that honour {listing(names)} give no clearly worse score than random ones."
    ratio = max(found.ratio for found in comparisons)
    return Finding(CODE, "passed", message, names, value=ratio, threshold=WORSE_BY)
