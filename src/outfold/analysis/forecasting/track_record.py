"""Earlier forecasts, scored on the values that have come in since."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.rounding import number, percent
from outfold.data.notes import counted
from outfold.learn.forecasting.models.portfolio import BASELINE
from outfold.learn.forecasting.run import Forecast
from outfold.learn.forecasting.scoring import MASE, expected_score
from outfold.learn.forecasting.seasons import mean_of
from outfold.learn.forecasting.table import SeriesTable

# This many of the last values are kept with a forecast, to tell that a later table continues it.
_ANCHORS = 8
# They may have been revised since, by this share of the naive forecast's error.
_MAX_REVISION = 0.25


@dataclass(frozen=True)
class IssuedForecast:
    """What a run keeps for later ones. Its fields are arrays, and are stored by name."""

    names: Floats
    # Series x periods: the last few, and then those that were forecast.
    times: Floats
    values: Floats
    # Series x steps.
    low: Floats
    high: Floats
    naive: Floats
    scale: Floats
    # The backtests' MASE and the naive forecast's, as backtests x steps, with their offsets.
    by_step: Floats
    naive_by_step: Floats
    offsets: Ints
    # How much one series' MASE in one backtest varies, as a share of the mean.
    variation: float
    level: float


@dataclass(frozen=True)
class Outcome:
    run_id: str
    # The last period that the forecast had seen.
    origin: str
    values: int
    mase: float
    naive_mase: float
    # What its backtests claimed for the same steps.
    expected: Score
    # The most that they allow, also given how the naive forecast did on the same values.
    allowed: float
    coverage: float
    level: float


def question(series: SeriesTable) -> str:
    """The same for runs that forecast the same columns, as far ahead."""
    panel = series.panel
    asked = series.target, series.time, sorted(series.keys), panel.frequency.name, panel.horizon
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:16]


def issued(forecast: Forecast) -> IssuedForecast:
    panel, by_series = forecast.series.panel, mean_of(forecast.losses).ravel()
    last = panel.values[:, -_ANCHORS:]
    positions = panel.ends[:, None] + np.arange(1 - last.shape[1], panel.horizon + 1)
    mean = mean_of(by_series) + 1e-300
    return IssuedForecast(
        _names(forecast.series),
        panel.frequency.grid.times(positions),
        np.hstack([last, forecast.predictions]),
        forecast.intervals.low,
        forecast.intervals.high,
        forecast.backtests.forecasts[BASELINE][-1],
        forecast.backtests.scales[-1],
        mean_of(forecast.losses, axis=1),
        mean_of(forecast.baseline_losses, axis=1),
        forecast.offsets,
        float(np.sqrt(mean_of((by_series / mean - 1) ** 2))),
        forecast.intervals.level,
    )


def score_earlier(series: SeriesTable, runs: Iterable[tuple[str, IssuedForecast]]) -> list[Outcome]:
    """Those that the table continues and covers, the latest origin first.

    Of two from one origin, only the first that is given counts.
    """
    found: dict[str, Outcome] = {}
    for run_id, earlier in sorted(
        runs, key=lambda run: run[1].times.astype(float).max(), reverse=True
    ):
        if outcome := _score(series, run_id, earlier):
            found.setdefault(outcome.origin, outcome)
    return list(found.values())


def track_record_finding(outcomes: list[Outcome]) -> Finding:
    """On the latest alone, so that one bad period fails one run rather than many."""
    if not outcomes:
        message = "No earlier forecast of these series has values to be scored on yet."
        return Finding("forecast_error", "not_run", message)
    latest, expected = outcomes[0], outcomes[0].expected
    message = (
        f"The forecast made after {latest.origin} had MASE {number(latest.mase)} on "
        f"{counted(latest.values, 'value')} since, and the seasonal naive one "
        f"{number(latest.naive_mase)}. Its backtests gave {number(expected.value)} and allowed up "
        f"to {number(latest.allowed)}. Its "
        f"{percent(latest.level)} intervals covered {percent(latest.coverage)}."
    )
    if np.isnan(latest.allowed):
        return Finding("forecast_error", "not_run", message)
    if latest.mase <= latest.allowed:
        return Finding(
            "forecast_error", "passed", message, value=latest.mase, threshold=latest.allowed
        )
    message += " Look for a change in the series, or a fault in the latest rows."
    return Finding("forecast_error", "warned", message, value=latest.mase, threshold=latest.allowed)


def _score(series: SeriesTable, run_id: str, earlier: IssuedForecast) -> Outcome | None:
    panel, horizon = series.panel, earlier.low.shape[1]
    if earlier.times.dtype != panel.frequency.grid.times(panel.ends).dtype:
        return None
    rows, width = pd.Index(_names(series)).get_indexer(earlier.names), panel.values.shape[1]
    positions = panel.frequency.grid.positions(earlier.times)
    columns = np.round(positions - panel.ends[rows, None]) + width - 1
    inside = (rows >= 0)[:, None] & (columns >= 0) & (columns < width)
    found = panel.values[rows[:, None], np.where(inside, columns, 0).astype(int)]
    actual = np.where(inside, found, np.nan)
    errors = np.abs(actual - earlier.values) / earlier.scale[:, None]
    revisions, errors, actual = errors[:, :-horizon], errors[:, -horizon:], actual[:, -horizon:]
    seen = ~np.isnan(errors)
    if not seen.any() or not np.mean(revisions <= _MAX_REVISION) > np.mean(
        revisions > _MAX_REVISION
    ):
        return None
    # If only some series have new values, their mean varies more than that of all did.
    noise = earlier.variation * np.sqrt(1 / seen.any(axis=1).sum() - 1 / len(seen))
    naive = (np.abs(actual - earlier.naive) / earlier.scale[:, None])[seen].mean()
    steps = seen.sum(axis=0)
    expected = expected_score(MASE, earlier.by_step, earlier.offsets, np.nan, steps, noise)
    # One hard period widens the interval of MASE until it allows anything. The ratio to the naive
    # forecast's is steadier. It is no cause for alarm while it is below 1, or MASE is as claimed.
    ratio = np.maximum(_highest_ratio(earlier, steps, noise), 1)
    beside_naive = np.maximum(ratio * naive, expected.value)
    return Outcome(
        run_id,
        series.time_at(np.nanmax(positions[:, -horizon - 1])),
        int(seen.sum()),
        errors[seen].mean(),
        naive,
        expected,
        float(np.fmin(expected.high, beside_naive)),
        ((earlier.low <= actual) & (actual <= earlier.high))[seen].mean(),
        earlier.level,
    )


def _highest_ratio(earlier: IssuedForecast, steps: Ints, noise: float) -> float:
    """Of MASE to the naive forecast's, that the backtests allow for these steps."""
    own, naive = (
        np.nansum(each * steps, axis=1, keepdims=True)
        for each in (earlier.by_step, earlier.naive_by_step)
    )
    ratios = np.where(np.isnan(earlier.by_step), np.nan, own / np.where(naive > 0, naive, np.nan))
    return expected_score(MASE, ratios, earlier.offsets, np.nan, steps, noise).high


def _names(series: SeriesTable) -> Floats:
    rows = series.written_keys[sorted(series.keys)].to_numpy(object)
    return np.array([json.dumps(list(map(str, row))) for row in rows])
