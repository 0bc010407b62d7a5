"""From the backtests to the forecast, its intervals and its score."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Score
from outfold.learn.forecasting.backtests import Backtests
from outfold.learn.forecasting.combination import Combination, combine
from outfold.learn.forecasting.intervals import Intervals, find_intervals, widths
from outfold.learn.forecasting.models.portfolio import BASELINE
from outfold.learn.forecasting.scoring import (
    MASE,
    Totals,
    expected_score,
    mean_loss,
    paired_gain,
    totals_of,
)
from outfold.learn.forecasting.seasons import mean_of
from outfold.learn.forecasting.table import OUTPUT_COLUMNS, SeriesTable
from outfold.learn.search.bias_correction import PairedGain


@dataclass(frozen=True)
class Forecast:
    series: SeriesTable
    backtests: Backtests
    combination: Combination
    intervals: Intervals
    # The origins that the score rests on, and their backtests x series x steps of MASE.
    scored: Ints
    losses: Floats
    baseline_losses: Floats
    scores: dict[str, Score]
    over_baseline: PairedGain
    leaderboard: pd.DataFrame
    # None if the target can be negative, as its total then is no measure of size.
    totals: Totals | None

    @property
    def predictions(self) -> Floats:
        return self.combination.forecasts[-1]

    @property
    def offsets(self) -> Ints:
        return self.backtests.offsets[self.scored]

    def frame(self) -> pd.DataFrame:
        """A row for each series and step."""
        panel, keys = self.series.panel, self.series.written_keys
        times = panel.frequency.labels(panel.ahead.ravel())
        if getattr(times, "tz", None):
            # As text, since a CSV file would lose the zone.
            codes, distinct = pd.factorize(times)
            times = distinct.map(pd.Timestamp.isoformat)[codes]
        numbers = self.predictions, self.intervals.low, self.intervals.high
        columns = dict(zip(OUTPUT_COLUMNS, map(np.ravel, numbers), strict=True))
        rows = keys.loc[keys.index.repeat(panel.horizon)].reset_index(drop=True)
        return pd.concat([rows, pd.DataFrame({self.series.time: times, **columns})], axis=1)


def make_forecast(series: SeriesTable, backtests: Backtests, level: float) -> Forecast:
    combination = combine(backtests)
    # The earliest backtest has no errors to weigh the models by, so it only serves the next.
    scored = np.arange(1, len(backtests.offsets) - 1)
    offsets, actual = backtests.offsets[scored], backtests.actual[scored]
    scales, sparse = backtests.scales[scored, :, None], backtests.intermittent[scored, :, None]

    def errors_of(forecasts: Floats) -> Floats:
        return np.abs(forecasts[scored] - actual)

    errors, naive = errors_of(combination.forecasts), errors_of(backtests.forecasts[BASELINE])
    scores = {
        metric.name: expected_score(
            metric, mean_of(errors / unit, axis=1), offsets, mean_loss(naive / unit)
        )
        for metric, unit in ((MASE, scales), (replace(MASE, name="mae"), 1))
    }
    # An intermittent series is forecast by its mean, which only the squared error rewards.
    fitted = ((each / scales) ** (1 + sparse) for each in (errors, naive))
    gain = paired_gain(next(fitted), next(fitted), offsets)

    used = combination.weights.mean(axis=0)
    rows = [
        (name, mean_loss(errors_of(each) / scales), weight, backtests.seconds[name])
        for (name, each), weight in zip(backtests.forecasts.items(), used, strict=True)
    ]
    leaderboard = pd.DataFrame(rows, columns=["model", "value", "weight", "seconds"])
    leaderboard = leaderboard.sort_values("value", kind="stable", ignore_index=True)

    forecasts, floors = combination.forecasts, backtests.floors
    sizes = widths(backtests.error_scales, forecasts, combination.disagreement, floors)
    # A series that had never changed says nothing of how far the others stray.
    tested = np.where(np.isnan(scales), np.nan, actual)
    apart = min(-np.diff(backtests.offsets[:-1]).mean() / actual.shape[2], 1)
    intervals = find_intervals(
        tested, forecasts[1:], sizes[1:], backtests.intermittent[1:], floors[-1], level, apart
    )
    losses = errors / scales, naive / scales
    totals = totals_of(forecasts[scored], backtests.forecasts[BASELINE][scored], actual, offsets)
    totals = totals if floors[-1] == 0 else None
    return Forecast(
        series,
        backtests,
        combination,
        intervals,
        scored,
        *losses,
        scores,
        gain,
        leaderboard,
        totals,
    )
