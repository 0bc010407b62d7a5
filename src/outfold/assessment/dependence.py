"""Choose the folds: as the settings say or, where they are silent, as trials on the data show."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace

from outfold.assessment.entity_columns import aliases, find_entities
from outfold.assessment.probe import (
    eligible_rows,
    figure,
    score_name,
)
from outfold.assessment.recodings import find_recodings
from outfold.assessment.time_columns import find_clocks
from outfold.assessment.trials import (
    FEWEST_ROWS,
    WORSE_BY,
    Comparison,
    misleads,
    try_clock,
    try_entity,
    with_levels,
)
from outfold.errors import listing
from outfold.findings import Finding
from outfold.problem import Problem
from outfold.resampling.folds import Folds
from outfold.resampling.grouped import group_codes
from outfold.resampling.period import Period
from outfold.resampling.plan import DEFAULT_FOLDS, column_of, make_folds, time_folds
from outfold.settings.folds import FoldSettings

CODE = "dependent_rows"
MOST_TRIED = 2


@dataclass(frozen=True)
class FoldPlan:
    # Without the features that name the held-out groups, or a time that misleads.
    problem: Problem
    folds: Folds
    findings: tuple[Finding, ...]
    comparisons: tuple[Comparison, ...] = ()
    # Where time was found unasked: the user may as well want rows from this period as later ones.
    period: Period | None = None


def plan_folds(problem: Problem, settings: FoldSettings, keep: Collection[str] = ()) -> FoldPlan:
    if settings.structure:
        message = "The folds follow the columns that were named, so no others were tried."
        finding = Finding(CODE, "passed", message, settings.structure)
        return _plan(problem, make_folds(problem, settings), finding, keep, settings.seed)
    if settings.independent or len(eligible_rows(problem)) < FEWEST_ROWS:
        reason = "--independent says that they are not" if settings.independent else "too few rows"
        finding = Finding(CODE, "not_run", f"Rows were not tested for dependence: {reason}.")
        return _plan(problem, make_folds(problem, settings), finding, keep, settings.seed)

    clocks = find_clocks(problem, MOST_TRIED)
    entities = find_entities(problem, clocks, MOST_TRIED)
    tried = problem
    if entities or not all(clock.cyclic for clock in clocks):
        # A copy of the target would give every trial a perfect score.
        spared = {*keep, *(clock.name for clock in clocks)}
        tried = problem.without(dict.fromkeys(find_recodings(problem, spared), ""))
    by_group = [try_entity(tried, entity, settings.seed) for entity in entities]
    group = _worst(by_group)
    keys: tuple[str, ...] = ()
    if group is not None:
        # Later rows of known entities are scored by a model that can tell them apart.
        known = next(entity for entity in entities if entity.name == group.column)
        tried = with_levels(tried, known.name, known.groups)
        keys = known.clocks
    clocks = [clock for clock in clocks if not clock.cyclic or clock.name in keys]
    by_time = [try_clock(tried, clock, settings.seed) for clock in clocks]
    time = _worst(by_time)
    comparisons = tuple(filter(None, by_group + by_time))

    period = None
    if group is not None:
        folds = make_folds(problem, settings.model_copy(update={"group": group.column}))
        finding = _group_finding(problem, group, time or next(filter(None, by_time), None))
    elif time is not None:
        clock = next(clock for clock in clocks if clock.name == time.column)
        folds = time_folds(problem, time.column, clock.times, settings.folds or DEFAULT_FOLDS)
        finding, period = _time_finding(problem, time), clock.period
    else:
        folds, finding = make_folds(problem, settings), _quiet_finding(comparisons)
    plan = _plan(problem, folds, finding, keep, settings.seed)
    return replace(plan, comparisons=comparisons, period=period)


def _plan(
    problem: Problem, folds: Folds, finding: Finding, keep: Collection[str], seed: int
) -> FoldPlan:
    reasons: dict[str, str] = {}
    if folds.kind in ("group", "group_time") and folds.column is not None:
        names = aliases(problem, folds.column, group_codes(column_of(problem, folds.column)))
        reasons |= dict.fromkeys(names, "names the groups that are held out")
    clock = {"time": folds.column, "group_time": folds.second_column}.get(folds.kind)
    if clock is not None and clock in problem.features and clock not in keep:
        if problem.features[clock].dtype.kind not in "fM":
            reasons[clock] = "names periods that will not come again"
        elif problem.features.shape[1] > 1 and misleads(problem, folds, clock, seed):
            reasons[clock] = "later rows are predicted better without it"
    reasons = {name: reason for name, reason in reasons.items() if name not in keep}
    if 0 < len(reasons) < problem.features.shape[1]:
        problem = problem.without(reasons)
    return FoldPlan(problem, folds, (finding, *folds.findings))


def _worst(comparisons: list[Comparison | None]) -> Comparison | None:
    worse = [found for found in comparisons if found is not None and found.worse]
    return max(worse, key=lambda found: found.ratio, default=None)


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
