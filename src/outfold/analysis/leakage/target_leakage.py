"""Target leakage by recoding: features that are the target itself in another form."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from scipy.special import gammaln

from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.data.structure.columns import inspected_rows, numbers_of

FIRST_LOOK = 200  # rows, which rule out nearly every column
MIN_FILLED = 0.5  # a column that is mostly missing cannot stand in for the target
# A formula may leave this share of the variance, for rounding.
ROUNDING = 1e-6
# A growth curve may also rise without exception, over a few dozen rows.
MIN_FOR_ORDER = 100
SCALES: tuple[Callable[[Floats], Floats], ...] = (np.positive, np.log, np.log1p, np.sqrt)


def find_recodings(problem: Problem, spared: Collection[str], by_order: bool = True) -> list[str]:
    """Classes under other names; or numbers in other units, on a log scale, ranked or in bands.

    `by_order` is for switching off where the target only ever rises with time, as much else may.
    """
    rows = inspected_rows(len(problem))
    few = np.random.default_rng(0).permutation(rows)[:FIRST_LOOK]
    # The log of the odds against a match by luck, among this many features.
    needed = np.log(1_000 * max(problem.features.shape[1], 1))
    found = []
    for name, column in problem.features.items():
        if name in spared or column.dtype.kind == "M":
            continue
        # A few rows rule out nearly every column, so only a true recoding is read in full.
        looks = ((few, 0.0), (slice(None), needed))
        if all(
            _recodes(column.iloc[at], problem, problem.y[at], odds, by_order) for at, odds in looks
        ):
            found.append(str(name))
    return found


def _recodes(column: pd.Series, problem: Problem, y: Floats, odds: float, by_order: bool) -> bool:
    values = numbers_of(column)
    known = ~np.isnan(values)
    if problem.target.classes:
        # A blank may stand for one class, or be merely missing.
        return _one_to_one(values, y, odds) or (
            MIN_FILLED <= known.mean() < 1 and _one_to_one(values[known], y[known], odds)
        )
    if known.mean() < MIN_FILLED:
        return False
    values, y = values[known], y[known]
    numeric = column.dtype.kind == "f"
    if by_order and (not odds or len(y) >= MIN_FOR_ORDER) and _in_order(values, y, numeric, odds):
        return True
    return numeric and _by_formula(values, y, odds)


def _log_orderings(codes: Floats) -> float:
    sizes = np.bincount(codes)
    return float(gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum())


def _one_to_one(values: Floats, y: Floats, odds: float) -> bool:
    codes, classes = (pd.factorize(side, use_na_sentinel=False)[0] for side in (values, y))
    return np.array_equal(codes, classes) and _log_orderings(classes) >= odds


def _in_order(values: Floats, y: Floats, numeric: bool, odds: float) -> bool:
    """Whether the target fixes the value: as it rises, the value never turns or comes back."""
    order = np.argsort(y)
    values, y = values[order], y[order]
    steps = np.diff(values)
    if steps[np.diff(y) == 0].any():
        return False
    codes = pd.factorize(values)[0]
    if numeric and (steps > 0).any() and (steps < 0).any():
        return False
    # Words have no order of their own, so any order of them would have matched as well.
    any_order = 0.0 if numeric else gammaln(codes.max() + 2)
    return np.count_nonzero(steps) == codes.max() and _log_orderings(codes) - any_order >= odds


def _by_formula(values: Floats, y: Floats, odds: float) -> bool:
    # Any two columns of a handful of distinct values may lie on a line.
    if odds and len(np.unique(y)) < 5:
        return False
    with np.errstate(all="ignore"):
        if np.corrcoef(_ranks(values), _ranks(y))[0, 1] ** 2 < 0.9:
            return False
        pairs = [(scale(values), y) for scale in SCALES] + [(values, scale(y)) for scale in SCALES]
        return any(1 - np.corrcoef(a, b)[0, 1] ** 2 < ROUNDING for a, b in pairs)


def _ranks(values: Floats) -> Floats:
    """Ties share one. On a few rows of each of many columns, pandas' own takes far longer."""
    _, steps, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[steps]
