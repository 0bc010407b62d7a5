"""The score to expect of a forecast, from those of its backtests."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, Score
from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.stats import jackknife_error
from outfold.learn.forecasting.seasons import mean_of
from outfold.learn.search.bias_correction import PairedGain, with_interval

# MASE is the mean absolute error of values that are divided by their series' scale.
MASE = Metric(
    "mase", next(m for m in PROBLEM_TYPES["regression"].metrics if m.name == "mae").function
)


@dataclass(frozen=True)
class Totals:
    """The backtests' errors, as shares of the sum of the actual values."""

    wape: float
    baseline_wape: float
    # Negative if the forecasts added up to too little.
    bias: float
    # Whether the bias is beyond the backtests' differences from one another.
    persistent: bool


def totals_of(forecasts: Floats, naive: Floats, actual: Floats, offsets: Ints) -> Totals | None:
    """Of backtests x series x steps. None if the actual values add up to nothing."""
    actual = np.where(np.isnan(forecasts), np.nan, actual)
    sums, errors = np.nansum(actual, axis=(1, 2)), forecasts - actual
    if not (total := sums.sum()) > 0:
        return None
    bias, tested = np.nansum(errors) / total, sums > 0
    shares = np.nansum(errors, axis=(1, 2))[tested] / sums[tested]
    error = np.sqrt(_variances(shares, offsets[tested], actual.shape[2])[1])
    persistent = PairedGain(abs(bias), error, 1, max(len(shares) - 1, 1)).significant
    wapes = (float(np.nansum(np.abs(each - actual)) / total) for each in (forecasts, naive))
    return Totals(next(wapes), next(wapes), float(bias), persistent)


def mean_loss(losses: Floats) -> float:
    """Of backtests x series x steps. Each step counts alike, however few backtests reach it."""
    return float(mean_of(mean_of(losses.reshape(-1, losses.shape[2]), axis=0)))


def expected_score(
    metric: Metric,
    by_step: Floats,
    offsets: Ints,
    baseline: float,
    steps: Floats | None = None,
    noise: float = 0.0,
) -> Score:
    """With an interval for the score of one more forecast, as periods differ.

    `by_step` is the mean loss of backtests x steps, and `steps` weighs the steps. `noise` is a
    further standard deviation, as a share of the score.
    """
    steps = np.ones(by_step.shape[1]) if steps is None else steps
    usual, weights = mean_of(by_step, axis=0), steps * ~np.isnan(by_step)
    tested = weights.any(axis=1)
    if not tested.any():
        return Score(metric.name, np.nan, np.nan, np.nan, baseline)
    value = np.nansum(steps * usual) / steps[~np.isnan(usual)].sum()
    # Each is set against the usual loss of the steps that it reaches.
    ratios = np.nansum(weights * by_step, axis=1) / (np.nansum(weights * usual, axis=1) + 1e-300)
    variance, of_mean = _variances(ratios[tested], offsets[tested], int((steps > 0).sum()))
    # That of a log-normal score's logarithm, on which scale the interval is made.
    spread = value * np.sqrt(np.log1p(variance + of_mean + noise**2))
    return with_interval(metric, value, spread, baseline, tested.sum())


def paired_gain(losses: Floats, rival: Floats, offsets: Ints) -> PairedGain:
    """Of backtests x series x steps. The error is by backtest or, if that is larger, by series."""
    gains = mean_of(rival - losses)
    by_origin, by_series = mean_of(gains), mean_of(gains, axis=0)
    tested, by_series = ~np.isnan(by_origin), by_series[~np.isnan(by_series)]
    error = np.sqrt(_variances(by_origin[tested], offsets[tested], losses.shape[2])[1])
    if (count := len(by_series)) >= tested.sum() > 1:
        error = max(error, jackknife_error((by_series.sum() - by_series) / (count - 1)))
    return PairedGain(mean_loss(rival - losses), error, mean_loss(rival), max(tested.sum() - 1, 1))


def _variances(scores: Floats, offsets: Ints, horizon: int) -> tuple[float, float]:
    """Of one backtest's score, and of their mean. Two are as correlated as they overlap."""
    if len(scores) < 2:
        return np.nan, np.nan
    overlap = np.maximum(1 - np.abs(offsets[:, None] - offsets) / horizon, 0).mean()
    variance = scores.var() / (1 - overlap)
    return variance, variance * overlap
