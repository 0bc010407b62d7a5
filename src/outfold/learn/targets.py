"""The problems of one run: its main target, further targets, and the queries of a ranking."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.groups import group_codes
from outfold.data.table import Table
from outfold.data.targets import build_problem
from outfold.learn.resampling.folds import Folds
from outfold.learn.resampling.plan import column_of
from outfold.learn.search.splits import restricted


def build_problems(
    table: Table, settings: TargetSettings, also: Sequence[str], folds: FoldSettings
) -> list[Problem]:
    """One for each target, the main one first. No target is a feature of another."""
    names = [table.find(settings.target, "--target"), *(table.find(n, "--also") for n in also)]
    if len(set(names)) < len(names):
        raise InputError("A target is named twice in --target and --also. Name each once.")
    problems = []
    for name in names:
        others = [other for other in names if other != name]
        unset = dict.fromkeys(("task", "positive", "tweedie_power"))
        changes = {} if name == names[0] else {"target": name, **unset}
        own = settings.model_copy(update={**changes, "drop": (*settings.drop, *others)})
        problem = with_queries(build_problem(table, own, folds.reserved), folds.group)
        problems.append(replace(problem, dropped=problem.dropped | dict.fromkeys(others, "target")))
    return problems


def with_queries(problem: Problem, group: str | None) -> Problem:
    """A ranking problem with its queries named. Any other comes back as it is."""
    if not problem.target.type.has_queries:
        return problem
    if group is None:
        raise InputError("Ranking orders the rows of each query. Name their column with --group.")
    if problem.y.min() < 0:
        raise InputError(
            f"{problem.target.name!r} is negative in row {problem.rows[problem.y.argmin()]:,}. "
            "Relevance counts up from 0."
        )
    queries = group_codes(column_of(problem, group))
    if len(np.unique(np.column_stack([queries, problem.y]), axis=0)) == len(np.unique(queries)):
        raise InputError(
            f"{problem.target.name!r} never differs within a value of {group!r}, so there is no "
            "order to learn. Name the column of queries with --group."
        )
    return replace(problem, queries=queries)


def on_shared_folds(other: Problem, first: Problem, folds: Folds) -> tuple[Problem, Folds]:
    """A further target on the first one's features and folds, in the rows that have both."""
    _, in_first, in_other = np.intersect1d(first.rows, other.rows, return_indices=True)
    shared = restricted(folds, in_first)
    if not shared.splits or np.ptp(other.y[in_other]) == 0:
        raise InputError(
            f"Too few rows have both {first.target.name!r} and {other.target.name!r}. "
            "Train a model for each."
        )
    problem = first.take(in_first)
    return replace(
        problem, y=other.y[in_other], target=other.target, findings=other.findings
    ), shared
