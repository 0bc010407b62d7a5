"""Choose the cross-validation scheme: as the settings say, or by testing for dependent rows.

Each entity or time column that the table's structure suggests is tested with a probe model. The
headline score is for the likeliest use: new entities in a panel, later rows of a series, and
otherwise random rows. The other uses become routes.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.assessment import dependence_findings as told
from outfold.analysis.assessment.dependence_tests import (
    MIN_ROWS,
    DependenceTest,
    group_dependence,
    time_dependence,
    time_misleads,
    with_category,
)
from outfold.analysis.assessment.route_plans import (
    RoutePlan,
    is_fixed_within,
    on_own_rows,
    recurring_routes,
    with_entity,
)
from outfold.analysis.assessment.series import SeriesSet, find_series
from outfold.analysis.leakage.target_leakage import find_recodings
from outfold.analysis.predictor import KNOWN_ENTITIES, NEW_ENTITIES, SAME_PERIOD
from outfold.analysis.probe import eligible_rows
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure import names
from outfold.data.structure.analysis import find_structure
from outfold.data.structure.entity_columns import aliases
from outfold.data.structure.groups import group_codes
from outfold.data.structure.time_columns import TimeColumn
from outfold.data.structure.times import as_times
from outfold.data.uninformative_columns import DROPPED
from outfold.learn.resampling.entities import Entities, hashed_ids
from outfold.learn.resampling.folds import Folds
from outfold.learn.resampling.period import Period
from outfold.learn.resampling.plan import DEFAULT_FOLDS, column_of, make_folds, time_folds

MAX_TESTED = 2  # columns of each kind, as each costs several fits and may raise a false alarm


@dataclass(frozen=True)
class FoldPlan:
    # Without the features that name the held-out groups, or a time that misleads.
    problem: Problem
    folds: Folds
    findings: tuple[Finding, ...] = ()
    comparisons: tuple[DependenceTest, ...] = ()
    routes: tuple[RoutePlan, ...] = ()


def plan_folds(problem: Problem, settings: FoldSettings, keep: Collection[str] = ()) -> FoldPlan:
    planner = _Planner(problem, settings, keep)
    if settings.structure:
        message = "The folds follow the columns that were named, so no others were tried."
        plan, finding = (
            planner.as_named(),
            Finding(told.CODE, "passed", message, settings.structure),
        )
    elif settings.independent or len(eligible_rows(problem)) < MIN_ROWS:
        reason = "--independent says that they are not" if settings.independent else "too few rows"
        finding = Finding(told.CODE, "not_run", f"Rows were not tested for dependence: {reason}.")
        plan = planner.on(problem, make_folds(problem, settings))
    else:
        plan, finding = planner.as_tested()
    return replace(plan, findings=(finding, *plan.folds.findings))


@dataclass(frozen=True)
class _Planner:
    problem: Problem
    settings: FoldSettings
    keep: Collection[str]

    def as_named(self) -> FoldPlan:
        """A named group is no feature, unless it names series and neither people nor a secret."""
        problem, group, time = self.problem, self.settings.group, self.settings.time
        folds = make_folds(problem, self.settings)
        if group and time and not names.is_person(group) and problem.dropped.get(group) != DROPPED:
            clock = TimeColumn(time, np.asarray(as_times(column_of(problem, time))))
            if series := self._series(group, [clock]):
                return self._panel(group, folds, clock, series)
        return self.on(problem, folds)

    def as_tested(self) -> tuple[FoldPlan, Finding]:
        problem, seed = self.problem, self.settings.seed
        structure = find_structure(problem, MAX_TESTED)
        times, entities = structure.time_columns, structure.entity_columns
        probed = problem
        if entities or not all(time.cyclic for time in times.values()):
            # A copy of the target would give a perfect score on any folds.
            recodings = find_recodings(problem, {*self.keep, *times})
            probed = problem.without(dict.fromkeys(recodings, ""))
        by_group = [group_dependence(probed, entity, seed) for entity in entities.values()]
        panel_times: tuple[str, ...] = ()
        recurring = _worst([each for each in by_group if each and entities[each.column].recurring])
        group = _worst([each for each in by_group if each and not entities[each.column].recurring])
        if group:
            # Later rows of known entities are scored by a model that can tell them apart.
            probed = with_category(probed, group.column, entities[group.column].groups)
            panel_times = entities[group.column].panel_times
        by_time = [
            time_dependence(probed, time, seed)
            for time in times.values()
            if not time.cyclic or time.name in panel_times
        ]
        later, comparisons = _worst(by_time), tuple(filter(None, by_group + by_time))

        time = times[later.column] if later else None
        if group:
            clocks = [time for time in times.values() if not time.cyclic]
            series = None if names.is_person(group.column) else self._series(group.column, clocks)
            time = times[series.time] if series else time
            plan = self._panel(group.column, self._group_folds(group.column), time, series)
            tested = later or next(filter(None, by_time), None)
            finding = told.panel_finding(problem, group, tested, bool(plan.routes))
            if plan.folds.time_column:
                finding = told.series_finding(group, plan.folds.time_column)
        else:
            folds = self._time_folds(time) if time else make_folds(problem, self.settings)
            folds = replace(folds, dated=time is None and any(by_time))
            routes = self._within(problem, time) if time else ()
            finding = told.passed_finding(comparisons)
            if recurring:
                routes += recurring_routes(column_of(problem, recurring.column), folds)
                finding = told.recurring_finding(problem, recurring)
            if later:
                finding = told.time_finding(problem, later)
            plan = self.on(problem, folds, routes)
        return replace(plan, comparisons=comparisons), finding

    def on(self, problem: Problem, folds: Folds, routes: tuple[RoutePlan, ...] = ()) -> FoldPlan:
        """Set aside the features that cannot help on such folds."""
        reasons: dict[str, str] = {}
        group, time, seed = folds.group_column, folds.time_column, self.settings.seed
        if group is not None:
            ids = aliases(problem, group, group_codes(column_of(problem, group)))
            reasons |= dict.fromkeys(ids, "names the groups that are held out")
        if time is not None and time in problem.features and time not in self.keep:
            if problem.features[time].dtype.kind not in "fM":
                reasons[time] = "names periods that will not come again"
            elif problem.features.shape[1] > 1 and time_misleads(problem, folds, time, seed):
                reasons[time] = "later rows are predicted better without it"
        reasons = {name: reason for name, reason in reasons.items() if name not in self.keep}
        if 0 < len(reasons) < problem.features.shape[1]:
            problem = problem.without(reasons)
        if time is not None and time in problem.features:
            problem = replace(
                problem, time=time if problem.features[time].dtype.kind in "fM" else None
            )
        supported = problem.target.type.supports("same_period_model")
        return FoldPlan(problem, folds, routes=routes if supported else ())

    def _panel(
        self, group: str, group_folds: Folds, time: TimeColumn | None, series: SeriesSet | None
    ) -> FoldPlan:
        """New entities and known ones, whose later rows are scored if `time` matters."""
        problem, column = self.problem, column_of(self.problem, group)
        new = self.on(problem, group_folds)
        if not problem.target.type.supports("same_period_model") or (
            group not in self.keep and is_fixed_within(problem, group)
        ):
            return new
        if time and series and series.long_and_seasonal:
            known = with_entity(problem, group, column)
            others = (Entities.of(column, known=False),)
            routes = (
                RoutePlan(NEW_ENTITIES, others, new.problem, new.folds),
                *self._within(known, time),
            )
            return self.on(known, self._time_folds(time), routes)
        entities = Entities.of(column, known=True)
        known = with_entity(problem, group, hashed_ids(column))
        plan = self.on(known, self._time_folds(time) if time else self._random_folds(known))
        route = RoutePlan(KNOWN_ENTITIES, (entities,), plan.problem, plan.folds)
        within = self._within(known, time, entities) if time else ()
        routes = on_own_rows((*within, route), column)
        if routes and group in new.problem.dropped:
            reason = {group: "read only by the model for known entities"}
            new = replace(new, problem=replace(new.problem, dropped=new.problem.dropped | reason))
        return replace(new, routes=routes)

    def _within(self, problem: Problem, time: TimeColumn, *also: Entities) -> tuple[RoutePlan, ...]:
        """Where time was found unasked, the user may as well want rows from this period."""
        if not time.period_columns:
            return ()
        first, last = float(np.nanmin(time.times)), float(np.nanmax(time.times))
        period = Period(time.period_columns, first, last)
        return (RoutePlan(SAME_PERIOD, (period, *also), problem, self._random_folds(problem)),)

    def _series(self, group: str, times: list[TimeColumn]) -> SeriesSet | None:
        found = (find_series(self.problem, time.name, time.times, group) for time in times)
        return next(filter(None, found), None)

    def _random_folds(self, problem: Problem) -> Folds:
        return make_folds(problem, FoldSettings(folds=self.settings.folds, seed=self.settings.seed))

    def _group_folds(self, group: str) -> Folds:
        return make_folds(self.problem, self.settings.model_copy(update={"group": group}))

    def _time_folds(self, time: TimeColumn) -> Folds:
        count = self.settings.folds or DEFAULT_FOLDS
        return time_folds(self.problem, time.name, time.times, count, self.settings.gap)


def _worst(comparisons: list[DependenceTest | None]) -> DependenceTest | None:
    worse = [found for found in comparisons if found is not None and found.worse]
    return max(worse, key=lambda found: found.ratio, default=None)
