"""The levels of a quantile target, and the metric by which the search finds its centre."""

from dataclasses import replace

import numpy as np

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.problem_types.quantile import DEFAULT_LEVELS, QUANTILE
from outfold.core.settings.learn import SearchSettings

# A standard deviation of this many mean absolute deviations means wild outliers: a normal
# distribution has 1.25, and an exponential one 1.44.
_HEAVY_TAILS = 3.0
# With this share of the rows on one value, the conditional median is mostly that value.
_POINT_MASS = 0.3


def for_centre(
    problem: Problem, settings: SearchSettings
) -> tuple[Problem, SearchSettings, tuple[float, ...]]:
    """What the search works on, and the levels to add afterwards. Other types have none."""
    target = problem.target
    if target.task != QUANTILE.name:
        if settings.quantiles:
            raise InputError(f"A {target.task} target has no quantiles. Leave out --quantiles.")
        return problem, settings, ()
    levels = settings.quantiles or target.quantiles or DEFAULT_LEVELS
    if len(np.unique(problem.y)) <= 2:
        raise InputError(
            f"{target.name!r} has only two values, so its quantiles would say less than its "
            "probability does. Leave out --quantiles."
        )
    extreme = min(levels, key=lambda level: min(level, 1 - level))
    if len(problem) < (needed := round(1 / min(extreme, 1 - extreme))):
        raise InputError(
            f"The quantile {extreme} needs at least {needed:,} rows for one to lie beyond it, and "
            f"there are {len(problem):,}. Choose a level nearer to 0.5, or add rows."
        )
    replace(target, quantiles=levels).metric(settings.metric)
    problem = replace(problem, target=replace(target, quantiles=()))
    return problem, settings.model_copy(update={"metric": _centre_metric(problem)}), levels


def _centre_metric(problem: Problem) -> str:
    """The mean is the most efficient centre, unless outliers would drag it about."""
    y, median = problem.y, np.median(problem.y)
    heavy = y.std() > _HEAVY_TAILS * np.abs(y - median).mean()
    point_mass = np.unique(y, return_counts=True)[1].max() >= _POINT_MASS * len(y)
    return "mae" if heavy and not point_mass else "rmse"
