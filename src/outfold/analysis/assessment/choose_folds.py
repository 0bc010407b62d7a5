"""Choose the cross-validation scheme: as the settings say, or by testing for dependent rows.

Each entity or time column that the table's structure suggests is tested with a probe model. Group
k-fold wins over forward chaining, and stratified k-fold is used where neither scores worse, or
where the next rows will mostly be of known entities.
"""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.assessment.dependence_tests import (
    MIN_ROWS,
    WORSE_BY,
    DependenceTest,
    group_dependence,
    time_dependence,
    time_misleads,
    with_category,
)
from outfold.analysis.leakage.target_leakage import find_recodings
from outfold.analysis.probe import eligible_rows, score_name
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import figure
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.analysis import find_structure
from outfold.data.structure.entity_columns import aliases
from outfold.data.structure.groups import group_codes
from outfold.learn.resampling.folds import Folds
from outfold.learn.resampling.period import Period
from outfold.learn.resampling.plan import DEFAULT_FOLDS, column_of, make_folds, time_folds

CODE = "dependent_rows"
MAX_TESTED = 2  # columns of each kind, as each costs several fits and may raise a false alarm


@dataclass(frozen=True)
class FoldPlan:
    # Without the features that name the held-out groups, or a time that misleads.
    problem: Problem
    folds: Folds
    findings: tuple[Finding, ...]
    comparisons: tuple[DependenceTest, ...] = ()
    # Where time was found unasked: the user may as well want rows from this period as later ones.
    period: Period | None = None


def plan_folds(problem: Problem, settings: FoldSettings, keep: Collection[str] = ()) -> FoldPlan:
    if settings.structure:
        message = "The folds follow the columns that were named, so no others were tried."
        finding = Finding(CODE, "passed", message, settings.structure)
        return _plan(problem, make_folds(problem, settings), finding, keep, settings.seed)
    if settings.independent or len(eligible_rows(problem)) < MIN_ROWS:
        reason = "--independent says that they are not" if settings.independent else "too few rows"
        finding = Finding(CODE, "not_run", f"Rows were not tested for dependence: {reason}.")
        return _plan(problem, make_folds(problem, settings), finding, keep, settings.seed)

    structure = find_structure(problem, MAX_TESTED)
    times, entities = structure.time_columns, structure.entity_columns
    probed = problem
    if entities or not all(time.cyclic for time in times.values()):
        # A copy of the target would give a perfect score on any folds.
        probed = problem.without(dict.fromkeys(find_recodings(problem, {*keep, *times}), ""))
    by_group = [group_dependence(probed, entity, settings.seed) for entity in entities.values()]
    panel_times: tuple[str, ...] = ()
    recurring = _worst([each for each in by_group if each and entities[each.column].recurring])
    if group := _worst([each for each in by_group if each and not entities[each.column].recurring]):
        # Later rows of known entities are scored by a model that can tell them apart.
        probed = with_category(probed, group.column, entities[group.column].groups)
        panel_times = entities[group.column].panel_times
    by_time = [
        time_dependence(probed, time, settings.seed)
        for time in times.values()
        if not time.cyclic or time.name in panel_times
    ]
    later = _worst(by_time)
    comparisons = tuple(filter(None, by_group + by_time))

    period = None
    if group is not None:
        folds = make_folds(problem, settings.model_copy(update={"group": group.column}))
        finding = _group_finding(problem, group, later or next(filter(None, by_time), None))
    elif later is not None:
        time, finding = times[later.column], _time_finding(problem, later)
        folds = time_folds(problem, time.name, time.times, settings.folds or DEFAULT_FOLDS)
        if time.period_columns:
            first, last = float(np.nanmin(time.times)), float(np.nanmax(time.times))
            period = Period(time.period_columns, first, last)
    else:
        folds = make_folds(problem, settings)
        finding = (
            _recurring_finding(problem, recurring) if recurring else _passed_finding(comparisons)
        )
    plan = _plan(problem, folds, finding, keep, settings.seed)
    return replace(plan, comparisons=comparisons, period=period)


def _plan(
    problem: Problem, folds: Folds, finding: Finding, keep: Collection[str], seed: int
) -> FoldPlan:
    """Set aside the features that cannot help on such folds."""
    reasons: dict[str, str] = {}
    group, time = folds.group_column, folds.time_column
    if group is not None:
        names = aliases(problem, group, group_codes(column_of(problem, group)))
        reasons |= dict.fromkeys(names, "names the groups that are held out")
    if time is not None and time in problem.features and time not in keep:
        if problem.features[time].dtype.kind not in "fM":
            reasons[time] = "names periods that will not come again"
        elif problem.features.shape[1] > 1 and time_misleads(problem, folds, time, seed):
            reasons[time] = "later rows are predicted better without it"
    reasons = {name: reason for name, reason in reasons.items() if name not in keep}
    if 0 < len(reasons) < problem.features.shape[1]:
        problem = problem.without(reasons)
    return FoldPlan(problem, folds, (finding, *folds.findings))


def _worst(comparisons: list[DependenceTest | None]) -> DependenceTest | None:
    worse = [found for found in comparisons if found is not None and found.worse]
    return max(worse, key=lambda found: found.ratio, default=None)


def _group_finding(problem: Problem, group: DependenceTest, time: DependenceTest | None) -> Finding:
    message = (
        f"Rows share a {group.column!r}, so random folds would flatter: a quick model's "
        f"{score_name(problem.target)} is {figure(group.random)} on them, but "
        f"{figure(group.blocked)} for a new {group.column!r}. The score is for new ones. "
    )
    if time is None:
        message += "If you will only predict for those in this table, pass --independent."
    else:
        message += (
            f"For later rows of those in this table it is {figure(time.blocked)}: if that is what "
            f"you will predict, pass --time {shlex.quote(time.column)}."
        )
    return Finding(CODE, "warned", message, (group.column,), value=group.ratio, threshold=WORSE_BY)


def _recurring_finding(problem: Problem, group: DependenceTest) -> Finding:
    message = (
        f"Rows share a {group.column!r}, and the table's last rows mostly hold one that was seen "
        "before. So it is used as a feature, and the score is for more rows like these. A quick "
        f"model's {score_name(problem.target)} is {figure(group.random)} on those, but "
        f"{figure(group.blocked)} for a new {group.column!r}. If you will predict for new ones, "
        f"pass --group {shlex.quote(group.column)}."
    )
    return Finding(CODE, "warned", message, (group.column,), value=group.ratio, threshold=WORSE_BY)


def _time_finding(problem: Problem, time: DependenceTest) -> Finding:
    message = (
        f"Rows close in {time.column!r} are alike, so random folds would flatter: a quick model's "
        f"{score_name(problem.target)} is {figure(time.random)} on them, but "
        f"{figure(time.blocked)} when it predicts later rows from earlier ones. The score is for "
        "later rows. If you will only fill in the same period, pass --independent."
    )
    return Finding(CODE, "warned", message, (time.column,), value=time.ratio, threshold=WORSE_BY)


def _passed_finding(comparisons: tuple[DependenceTest, ...]) -> Finding:
    if not comparisons:
        return Finding(CODE, "passed", "No column looks like a repeated entity or like time.")
    names = tuple(found.column for found in comparisons)
    message = f"Folds that honour {listing(names)} give no clearly worse score than random ones."
    ratio = max(found.ratio for found in comparisons)
    return Finding(CODE, "passed", message, names, value=ratio, threshold=WORSE_BY)
