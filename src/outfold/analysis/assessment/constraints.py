"""Each constrained column's effect in the model, and whether the data contradict it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import OutfoldError
from outfold.core.findings import Finding
from outfold.core.rounding import figure
from outfold.core.stats import clustered_margin, sample_positions
from outfold.learn.trained import TrainingResult

DIRECTIONS = {1: "increasing", -1: "decreasing"}
# Each of so many rows is predicted at so many values of the column.
_SWEPT_ROWS, _GRID = 200, 17
# Sums of the same numbers in another order differ by less than this share.
_ROUNDING = 1e-9
# The chance of a false finding in a run, shared among its columns and their ranges.
_FALSE_ALARMS = 0.01
# A range needs this many rows for its slope to be near normal.
_MIN_ROWS, _MAX_BINS = 30, 10


@dataclass(frozen=True)
class ConstrainedEffect:
    column: str
    sign: int
    # The partial dependence, at values of the column.
    grid: pd.Series
    curve: Floats
    # In bins of the column: the middle value, and the partial residuals' mean and 95% margin.
    middles: pd.Series
    means: Floats
    margins: Floats
    finding: Finding


def constrained_effects(trained: TrainingResult, seed: int) -> list[ConstrainedEffect]:
    """One for each constrained column that has two values among the held-out rows."""
    features = trained.problem.features
    varied = (
        n for n in trained.problem.target.monotone if features[n].take(trained.scored).nunique() > 1
    )
    return [_effect(trained, name, seed) for name in varied]


def _effect(trained: TrainingResult, name: str, seed: int) -> ConstrainedEffect:
    """Partial residuals: held-out errors plus the column's effect, as the data would have it."""
    problem, target = trained.problem, trained.problem.target
    column = problem.features[name].take(trained.scored).reset_index(drop=True)
    known = column.dropna().sort_values(kind="stable").index.to_numpy()
    column, rows = column.take(known).reset_index(drop=True), trained.scored[known]
    ranks = rankdata(pd.factorize(column)[0]) / len(column)
    grid = column.take(np.linspace(0, len(column) - 1, _GRID).astype(int)).drop_duplicates()
    curve = _sweep(trained, grid, seed)

    y = problem.y[rows] == target.positive if target.classes else problem.y[rows]
    errors = problem.centred(y - trained.held_out[known, target.positive or 0], rows)
    partial = errors + np.interp(ranks, ranks[grid.index], curve)
    weights, units = problem.weights[rows] + 1e-12, trained.folds.units[rows]
    bins = _ranges(ranks, int(np.clip(len(rows) // _MIN_ROWS, 2, _MAX_BINS)))
    means = np.array([_mean(partial[b], weights[b], units[b], 0.975) for b in bins])
    middles = column.take([each[len(each) // 2] for each in bins])

    sign, ranges = target.monotone[name], [np.arange(len(rows)), *_ranges(ranks, 3)]
    level = 1 - _FALSE_ALARMS / len(ranges) / len(target.monotone)
    against = [
        each
        for each in ranges
        if _surely_falls(ranks[each], sign * partial[each], weights[each], units[each], level)
    ]
    finding = _direction_finding(trained, sign, column, against)
    return ConstrainedEffect(name, sign, grid, curve, middles, means[:, 0], means[:, 1], finding)


def _sweep(trained: TrainingResult, grid: pd.Series, seed: int) -> Floats:
    """The mean prediction at each value. No model is delivered if any row breaks the constraint."""
    features, target = trained.problem.features, trained.problem.target
    rows = sample_positions(len(features), _SWEPT_ROWS, seed)
    swept = features.take(np.tile(rows, len(grid))).reset_index(drop=True)
    swept[grid.name] = grid.repeat(len(rows)).array
    predictions = trained.ensemble.predict(swept).reshape(len(grid), len(rows), -1)
    predictions = predictions[:, :, [target.positive or 0]] if target.classes else predictions
    steps = target.monotone[str(grid.name)] * np.diff(predictions, axis=0)
    if steps.min() < -_ROUNDING * np.abs(predictions).max():
        raise OutfoldError(
            f"The fitted model is not monotone in {grid.name!r}, so it was not delivered. This is "
            "a fault of the program. Until it is mended, try --models linear."
        )
    return predictions[:, :, 0].mean(axis=1)


def _ranges(ranks: Floats, count: int) -> list[Ints]:
    """Rows in about equal parts, with equal values in the same part."""
    places = np.minimum(ranks * count, count - 1).astype(int)
    return [np.flatnonzero(places == place) for place in np.unique(places)]


def _mean(values: Floats, weights: Floats, units: Ints, level: float) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, clustered_margin(shares * (values - mean), units, level)


def _surely_falls(x: Floats, y: Floats, weights: Floats, units: Ints, level: float) -> bool:
    """A one-sided, cluster-robust test of their covariance. It needs rows that differ in `x`."""
    if len(x) - np.unique(x, return_counts=True)[1].max() < _MIN_ROWS:
        return False
    x, y = (each - np.average(each, weights=weights) for each in (x, y))
    return sum(_mean(x * y, weights, units, level)) < 0


def _direction_finding(
    trained: TrainingResult, sign: int, column: pd.Series, against: list[Ints]
) -> Finding:
    name, target, flag = str(column.name), trained.problem.target, f"--{DIRECTIONS[sign]}"
    if not against:
        message = f"The held-out rows do not contradict {flag} {name!r}."
        return Finding("constraint_contradicted", "passed", message, (name,))
    subject = repr(target.name)
    if target.positive is not None:
        subject = f"the probability of {str(target.classes[target.positive])!r}"
    where = ""
    if len(against[0]) < len(column):
        low, high = (
            figure(end) if isinstance(end, float) else str(end).removesuffix(" 00:00:00")
            for end in column.take(against[0][[0, -1]])
        )
        where = f" from {low} to {high}"
    message = (
        f"The data contradict {flag} {name!r}: with the other features held fixed, {subject} "
        f"{'falls' if sign > 0 else 'rises'} as {name!r} rises{where}. The model keeps the "
        "constraint, so it misses that effect. Check the direction and the column's coding"
        + (", and which class is positive." if target.classes else ".")
    )
    return Finding("constraint_contradicted", "warned", message, (name,))
