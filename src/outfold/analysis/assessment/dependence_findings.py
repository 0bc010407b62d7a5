"""What the tests for dependent rows found, which case the headline score is for, and why."""

import shlex

from outfold.analysis.assessment.dependence_tests import WORSE_BY, DependenceTest
from outfold.analysis.probe import score_name
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import figure

CODE = "dependent_rows"


def panel_finding(
    problem: Problem, group: DependenceTest, time: DependenceTest | None, routed: bool
) -> Finding:
    name = group.column
    message = (
        f"Rows share a {name!r}, so random folds would be optimistic: a small "
        "gradient-boosted model's "
        f"{score_name(problem.target)} is {figure(group.random)} on them, but "
        f"{figure(group.blocked)} for a new {name!r}. The headline score is for new ones, as "
        "those in this table look like a sample. "
    )
    if routed:
        message += (
            "Rows of a known one get a second model, which stores its effect by a hash of its ID; "
            f"--group {shlex.quote(name)} does without it. "
        )
    switch = "--independent" if time is None else f"--time {shlex.quote(time.column)}"
    rows = "rows" if time is None else "later rows"
    message += f"If you will only predict {rows} of those in this table, pass {switch}."
    return _warned(group, message)


def series_finding(group: DependenceTest, time: str) -> Finding:
    name = group.column
    message = (
        f"Each {name!r} is a long series in {time!r} that is still running. So it is used as a "
        "feature, and the headline score is for later rows of these series. Rows of a new one get "
        f"a second model. If you will only predict for new ones, pass --group {shlex.quote(name)}."
    )
    return _warned(group, message)


def recurring_finding(problem: Problem, group: DependenceTest) -> Finding:
    name = group.column
    message = (
        f"Rows share a {name!r}, and the table's last rows mostly hold one that was seen before. "
        "So it is used as a feature, and the headline score is for more rows like these. A quick "
        f"model's {score_name(problem.target)} is {figure(group.random)} on those, but "
        f"{figure(group.blocked)} for a new {name!r}. If you will only predict for new ones, "
        f"pass --group {shlex.quote(name)}."
    )
    return _warned(group, message)


def time_finding(problem: Problem, time: DependenceTest) -> Finding:
    message = (
        f"Rows close in {time.column!r} are alike, so random folds would be optimistic: a small "
        "gradient-boosted model's "
        f"{score_name(problem.target)} is {figure(time.random)} on them, but "
        f"{figure(time.blocked)} when it predicts later rows from earlier ones. The score is for "
        "later rows. If you will only fill in the same period, pass --independent."
    )
    return _warned(time, message)


def passed_finding(comparisons: tuple[DependenceTest, ...]) -> Finding:
    if not comparisons:
        return Finding(CODE, "passed", "No column looks like a repeated entity or like time.")
    names = tuple(found.column for found in comparisons)
    message = f"Folds that honour {listing(names)} give no clearly worse score than random ones."
    ratio = max(found.ratio for found in comparisons)
    return Finding(CODE, "passed", message, names, value=ratio, threshold=WORSE_BY)


def _warned(test: DependenceTest, message: str) -> Finding:
    return Finding(CODE, "warned", message, (test.column,), value=test.ratio, threshold=WORSE_BY)
