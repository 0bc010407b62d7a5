"""A weighted ratio in each group, with a cluster-robust interval and a test against the other rows.

Variances are by Taylor linearisation. A share gets Wilson's interval on its effective sample size
(Kott and Carr, 1997). The test is a score test, so its variance assumes that there is no gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from outfold.analysis.audit.groups import MIN_UNITS
from outfold.analysis.audit.measures import Measure
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import Z_95, wilson_interval

_MAX_LOG_REACH = 10  # keeps the interval of a mean near 0 finite


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    # The value in all other groups together, and the test of the difference. NaN if there is none.
    others: float = np.nan
    p_value: float = np.nan


def estimates(
    measure: Measure, groups: Ints, weights: Floats, units: Ints
) -> Iterator[Estimate | None]:
    """One for each group, or None where no row counts. `units` numbers the clusters from 0."""
    rows = np.flatnonzero(measure.denominator * weights)
    top, bottom = measure.numerator[rows] * weights[rows], measure.denominator[rows] * weights[rows]
    units, weights = np.unique(units[rows], return_inverse=True)[1], weights[rows]
    for group in range(groups.max() + 1):
        inside = groups[rows] == group
        if not inside.any():
            yield None
            continue
        ends = _interval(measure.kind, top[inside], bottom[inside], units[inside])
        value, low, high = map(measure.shown, ends)
        if inside.all():
            yield Estimate(value, low, high)
            continue
        others = measure.shown(top[~inside].sum() / bottom[~inside].sum())
        p_value = _score_test(top, bottom, weights, units, inside) if measure.gap else np.nan
        yield Estimate(value, low, high, others, p_value)


def _interval(kind: str, top: Floats, bottom: Floats, units: Ints) -> tuple[float, float, float]:
    value, shares = top.sum() / bottom.sum(), bottom / bottom.sum()
    count = np.count_nonzero(sizes := np.bincount(units, shares))
    least, most = {"share": (0, 1), "positive": (0, np.inf), "signed": (-np.inf, np.inf)}[kind]
    if count < 2:
        return value, least, most
    sums = np.bincount(units, top - value * bottom) / bottom.sum()
    variance, t = sums @ sums * count / (count - 1), stdtrit(count - 1, 0.975)
    if kind == "share":
        # At a share of 0 or 1 nothing shows how alike a cluster's rows are, so each counts once.
        rows = value * (1 - value) / variance if variance > 1e-20 else 1 / (sizes @ sizes)
        low, high = wilson_interval(value, min(rows, 1 / (shares @ shares)) * (Z_95 / t) ** 2)
        return value, float(np.clip(low, 0, value)), float(np.clip(high, value, 1))
    reach = t * np.sqrt(variance)
    if kind == "signed":
        return value, value - reach, value + reach
    if value <= 0:
        return value, least, most
    # On the log scale, as a mean of losses or of amounts is skewed to the right.
    factor = np.exp(min(reach / value, _MAX_LOG_REACH))
    return value, value / factor, value * factor


def _score_test(top: Floats, bottom: Floats, weights: Floats, units: Ints, inside: Ints) -> float:
    count = min(np.count_nonzero(np.bincount(units[side])) for side in (inside, ~inside))
    if count < MIN_UNITS:
        return np.nan
    residuals = top - top.sum() / bottom.sum() * bottom
    if np.abs(residuals).max() <= 1e-12 * np.abs(top).max():
        return 1.0
    contrast = inside - bottom[inside].sum() / bottom.sum()
    scores = contrast * residuals
    sums = np.bincount(units, scores)
    # A small group may by luck hold none of the rare, large errors, and so seem very steady. It is
    # taken to vary at least as much as all rows do, whether the weights are exposures or not.
    pooled = max(
        residuals @ residuals * np.average(contrast**2, weights=each)
        for each in (bottom, bottom * weights)
    )
    variance = sums @ sums * max(pooled / (scores @ scores), 1)
    return float(2 * stdtr(count - 1, -abs(scores.sum()) / np.sqrt(variance))) if variance else 1.0
