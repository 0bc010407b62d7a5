"""The cases beside the headline's: rows of the training period, of known and of new entities.

Each is scored on folds of its own, and its rows are routed to that score when they are predicted.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.assessment.dependence_tests import MIN_ROWS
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
    # None where the main model predicts these rows too, and is only scored again.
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


def on_known_rows(route: RoutePlan, column: pd.Series) -> RoutePlan | None:
    """Each fold scores only the entities that it knows, as the route predicts no others."""
    groups, splits = group_codes(column), []
    for train, test in route.folds.splits:
        sizes = np.bincount(groups[train], minlength=groups.max() + 1)
        if len(known := test[sizes[groups[test]] >= MIN_TARGETS]):
            splits.append((train, known))
    if sum(len(test) for _, test in splits) < MIN_ROWS:
        return None
    return replace(route, folds=replace(route.folds, splits=tuple(splits)))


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
