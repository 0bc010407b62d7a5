"""The cases beside the headline's: rows of the training period, of known and of new entities.

Each is scored on folds of its own, and its rows are routed to that score when they are predicted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.assessment.dependence_tests import MIN_ROWS
from outfold.analysis.predictor import KNOWN_ENTITIES, NEW_ENTITIES
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.problem import Problem
from outfold.data.structure.entity_columns import aliases
from outfold.data.structure.groups import group_codes
from outfold.learn.features.cross_fitting import target_matrix
from outfold.learn.resampling.entities import Entities
from outfold.learn.resampling.folds import Folds
from outfold.learn.resampling.period import Period
from outfold.learn.resampling.plan import column_of

# With less of the target's variance within entities, an entity's effect is its rows' target.
MIN_VARIANCE_WITHIN = 0.01
# Held out for a route: enough for a score within a few percent, and to calibrate intervals.
ENOUGH_ROWS, ENOUGH_UNITS, ENOUGH_OF_A_CLASS = 2_000, 200, 100


@dataclass(frozen=True)
class RoutePlan:
    name: str
    conditions: tuple[Period | Entities, ...]
    # None where the main model predicts these rows too, and its folds are cut down to them.
    problem: Problem | None
    folds: Folds

    @property
    def columns(self) -> list[str]:
        return [name for each in self.conditions for name in each.columns]

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(each.column for each in self.conditions if isinstance(each, Entities))


def with_entity(problem: Problem, name: str, column: pd.Series) -> Problem:
    """With this column as the one feature that names the entities."""
    others = [each for each in aliases(problem, name, group_codes(column)) if each != name]
    problem = problem.without(dict.fromkeys(others, f"repeats {name!r}"))
    features = problem.features.copy(deep=False)
    features[name] = column
    context = problem.context.drop(columns=name, errors="ignore")
    dropped = {key: reason for key, reason in problem.dropped.items() if key != name}
    return replace(problem, features=features, context=context, dropped=dropped)


def is_fixed_within(problem: Problem, name: str) -> bool:
    """Whether the target is a trait of the entity, as a diagnosis may be of a patient."""
    targets = pd.DataFrame(target_matrix(problem))
    within = targets - targets.groupby(group_codes(column_of(problem, name))).transform("mean")
    return bool((within**2).mean(axis=None) < MIN_VARIANCE_WITHIN)


def on_own_rows(routes: Iterable[RoutePlan], column: pd.Series) -> tuple[RoutePlan, ...]:
    """Each fold scores only the entities that it knows or, for new entities, only the others."""
    groups, kept = group_codes(column), []
    for route in routes:
        splits = []
        for train, test in route.folds.splits:
            known = np.bincount(groups[train], minlength=groups.max() + 1) >= MIN_TARGETS
            if len(own := test[known[groups[test]] != (route.name == NEW_ENTITIES)]):
                splits.append((train, own))
        if sum(len(test) for _, test in splits) >= MIN_ROWS:
            kept.append(replace(route, folds=replace(route.folds, splits=tuple(splits))))
    return tuple(kept)


def recurring_routes(column: pd.Series, folds: Folds) -> tuple[RoutePlan, ...]:
    """The main model serves both cases, and its folds hold both, each as it turns up by itself."""
    known = Entities.of(column, known=True)
    cases = {NEW_ENTITIES: replace(known, known=False), KNOWN_ENTITIES: known}
    routes = on_own_rows((RoutePlan(n, (each,), None, folds) for n, each in cases.items()), column)
    # With hardly any of one case, the headline is the other's score.
    return routes if len(routes) == len(cases) else ()


def first_folds(problem: Problem, folds: Folds) -> Folds:
    """As few as hold out enough. Forward folds differ from each other, so all of them stay."""
    for count in range(1, len(folds.splits) if folds.time_column is None else 0):
        rows = np.concatenate([test for _, test in folds.splits[:count]])
        classes = np.bincount(problem.y[rows], minlength=2) if problem.target.classes else None
        if (
            len(rows) >= ENOUGH_ROWS
            and len(np.unique(folds.units[rows])) >= ENOUGH_UNITS
            and (classes is None or np.sort(classes)[-2] >= ENOUGH_OF_A_CLASS)
        ):
            return replace(folds, splits=folds.splits[:count])
    return folds
