"""Findings on the series, and on what their backtests showed."""

import numpy as np

from outfold.core.arrays import Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding, Status
from outfold.core.rounding import number, percent
from outfold.data.notes import counted
from outfold.learn.forecasting.backtests import MIN_PERIODS
from outfold.learn.forecasting.run import Forecast
from outfold.learn.forecasting.seasons import mean_of, repeated, seasonal_pattern
from outfold.learn.forecasting.table import SeriesTable

# Fewer missing periods than this share, as from holidays, are no cause for doubt.
_FEW_MISSING = 0.05
# A last period is suspect if it is this share below what was to be expected, and this many times
# further than any fall in as many periods before it.
_SHORTFALL, _TIMES_FURTHER, _COMPARED = 0.25, 1.5, 60
# With fewer backtests than this that do not overlap, one odd period decides the score.
_MIN_BACKTESTS = 2
# Intervals fall short if they miss this many times the share of values that they should.
_TOO_MANY_MISSES = 2
# A total that is off by less than this share is no cause for doubt.
_SMALL_BIAS = 0.1


def series_findings(series: SeriesTable) -> list[Finding]:
    panel, unit = series.panel, series.panel.frequency.name
    counts = (~np.isnan(panel.values)).sum(axis=1)

    def about(code: str, status: Status, chosen: Ints, text: str) -> list[Finding]:
        if not (count := int(chosen.sum())):
            return []
        names = listing(series.names[each] for each in np.flatnonzero(chosen)[:3])
        which = f"{count:,} of {len(chosen):,} series ({names}{', ...' * (count > 3)})"
        return [Finding(code, status, f"{which if len(chosen) > 1 else names} {text}", value=count)]

    missing = panel.values.shape[1] - panel.starts - counts
    share = missing.sum() / (missing.sum() + counts.sum())
    # Tables of sales often have no row for a period without any.
    zeros = " If a period without a row means zero, pass --fill-zero." * bool(panel.floor == 0)
    needed = max(2 * panel.season, MIN_PERIODS)
    # The score is a mean over the series, so it already speaks for most of them.
    harm = "Expect larger errors for them than the score."
    if (counts < needed).mean() > 0.5:
        harm = "The score says nothing of peaks and troughs that the backtests did not meet."
    return [
        *series.findings,
        *about(
            "missing_periods",
            "warned" if share >= _FEW_MISSING else "passed",
            missing > 0,
            f"had no value for {counted(missing.sum(), unit)} ({percent(share)} of all), which "
            f"were taken as unknown.{zeros}",
        ),
        *about(
            "ended_early",
            "warned",
            ~panel.current,
            f"ended before {series.time_at(panel.ends.max())}. Each is forecast from its own "
            f"end.{zeros}",
        ),
        *about(
            "short_series",
            "warned",
            counts < needed,
            f"had fewer than {needed:,} values, which is too few to learn "
            f"{'a season' if panel.seasons else 'much'} from. {harm}",
        ),
        *about(
            "outlier",
            "warned",
            panel.outliers.sum(axis=1) > 0,
            f"had a value far beyond all others{_first_outlier(series)}. The models ignore it, "
            "but a backtest that meets it does not. Correct it or blank it.",
        ),
        *about(
            "constant_series",
            "passed",
            np.isnan(panel.scale) & (counts > 1),
            "only ever repeated the same values. They are continued, and have no MASE.",
        ),
        *about(
            "intermittent",
            "passed",
            panel.intermittent & ~np.isnan(panel.scale),
            "had mostly zeros. Their forecast is the mean, so that it adds up over time, although "
            "zero would have a lower MASE.",
        ),
        *_last_period(series),
    ]


def _first_outlier(series: SeriesTable) -> str:
    panel = series.panel
    for row, column in np.argwhere(panel.outliers)[:1]:
        time = series.time_at(panel.ends[row] + column + 1 - panel.values.shape[1])
        return f", such as {number(panel.values[row, column])} at {time}"
    return ""


def _last_period(series: SeriesTable) -> list[Finding]:
    """An export that was made part-way through a period ends with a fall that is not real."""
    panel, total = series.panel, series.panel.total()
    if panel.floor < 0 or len(total) < 2 * MIN_PERIODS:
        return []
    before = total[None, :-1]
    seasonal = repeated(seasonal_pattern(before, panel.season), 1 - len(total), 1)[0]
    expected = (total[:-1] - seasonal[:-1] + seasonal[1:])[-_COMPARED:]
    falls = 1 - total[-len(expected) :] / np.where(expected > 0, expected, np.nan)
    if not falls[-1] > max(_SHORTFALL, _TIMES_FURTHER * np.nan_to_num(falls[:-1]).max()):
        return []
    message = (
        f"The last {panel.frequency.name}, {series.time_at(panel.ends.max())}, totals "
        f"{number(total[-1])} where about {number(expected[-1])} was to be expected. If it is not "
        "complete, leave out its rows: it drags the forecast down."
    )
    return [Finding("last_period", "warned", message, (series.target,), value=falls[-1])]


def backtest_findings(forecast: Forecast) -> list[Finding]:
    failed = [
        Finding("candidate_failed", "warned", f"{name} was left out: {why}.")
        for name, why in forecast.backtests.failures.items()
    ]
    if np.isnan(forecast.losses).all():
        message = "No series had changed by the time of a backtest, so nothing could be scored."
        return [Finding("no_signal", "not_run", message), *failed]
    return [_signal(forecast), _depth(forecast), _coverage(forecast), *_bias(forecast), *failed]


def _signal(forecast: Forecast) -> Finding:
    if forecast.over_baseline.significant:
        sparse = forecast.backtests.intermittent[forecast.scored].any()
        by = ", with intermittent series judged by their squared error" * bool(sparse)
        return Finding("no_signal", "passed", f"The forecast beats the seasonal naive one{by}.")
    message = (
        "In the backtests the forecast is not reliably better than the seasonal naive one. Add "
        "history, related series, or covariates that are known ahead (--future)."
    )
    return Finding("no_signal", "warned", message)


def _depth(forecast: Forecast) -> Finding:
    horizon, deepest = forecast.series.panel.horizon, int(forecast.offsets.max())
    if deepest >= _MIN_BACKTESTS * horizon:
        message = f"The backtests cover {number(deepest / horizon, 2)} horizons."
        return Finding("few_backtests", "passed", message, value=deepest)
    doubt = "the score and the intervals rest on one stretch of time"
    if deepest < horizon:
        doubt = f"steps after {deepest:,} were never tested, and their intervals are extrapolated"
    message = (
        f"The history leaves only {counted(deepest, forecast.series.panel.frequency.name)} to test "
        f"on, so {doubt}. Add history, or shorten --horizon."
    )
    return Finding("few_backtests", "warned", message, value=deepest)


def _bias(forecast: Forecast) -> list[Finding]:
    if not (totals := forecast.totals) or abs(totals.bias) < _SMALL_BIAS or not totals.persistent:
        return []
    low = totals.bias < 0
    message = (
        f"In the backtests the forecasts added up to {percent(abs(totals.bias))} "
        f"{'less' if low else 'more'} than the actual values. "
        + "They aim at the median, which is below the mean where values have peaks. " * low
        + "Allow for that in a total, such as a budget or an order for several periods."
    )
    return [Finding("forecast_bias", "warned", message, value=totals.bias)]


def _coverage(forecast: Forecast) -> Finding:
    level, covered = forecast.intervals.level, float(mean_of(forecast.intervals.coverage))
    message = (
        f"The {percent(level)} intervals covered {percent(covered)} of the backtests' values, "
        "each backtest's being calibrated on the others."
    )
    if 1 - covered <= _TOO_MANY_MISSES * (1 - level):
        return Finding("forecast_coverage", "passed", message, value=covered, threshold=level)
    message += " Errors differ much from period to period, so allow for wider ones."
    return Finding("forecast_coverage", "warned", message, value=covered, threshold=level)
