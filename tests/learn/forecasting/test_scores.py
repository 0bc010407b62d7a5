"""What the backtests claim of weekly sales, and what a later run makes of the claim."""

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.forecasting import track_record
from outfold.analysis.forecasting.checks import backtest_findings, series_findings
from outfold.core.settings.forecasting import SeriesSettings
from outfold.data.reading import read_table
from outfold.learn.forecasting.backtests import run_backtests
from outfold.learn.forecasting.models.portfolio import choose_models
from outfold.learn.forecasting.run import make_forecast
from outfold.learn.forecasting.table import build_series
from outfold.learn.pool import InlinePool
from outfold.report.chapters.forecast import forecast_chapters

HORIZON = 4


def series_of(values, freq="W", **settings):
    times = pd.date_range("2020-01-05", periods=values.shape[1], freq=freq)
    frame = pd.DataFrame(values.T, times).add_prefix("item ").rename_axis("t").reset_index()
    frame = frame.melt("t", var_name="item", value_name="y").dropna()
    named = SeriesSettings(target="y", time="t", series=("item",), horizon=HORIZON, **settings)
    return build_series(read_table(frame), named)


def forecast(values, model="theta", **settings):
    series = series_of(values, **settings)
    tested = run_backtests(series.panel, choose_models((model,)), InlinePool(), 0)
    return make_forecast(series, tested, 0.9)


def outcome(made, values, **settings):
    runs = [("run", track_record.issued(made))]
    (found,) = track_record.score_earlier(series_of(values, **settings), runs)
    return found, track_record.track_record_finding([found]).status


def test_the_claim_holds_in_the_week_that_the_history_passes_a_year():
    values = np.random.default_rng(0).normal(50, 5, (200, 53 + HORIZON))
    found, status = outcome(made := forecast(values[:, :53]), values)
    assert found.mase == pytest.approx(made.scores["mase"].value, rel=0.1) and status == "passed"
    (short,) = (each for each in series_findings(made.series) if each.code == "short_series")
    assert "larger errors" not in short.message


def test_a_slow_item_is_not_taken_for_constant_as_two_weeks_a_year_apart_agree():
    values = np.random.default_rng(0).poisson(0.4, (50, 53)).astype(float)
    made = forecast(values)
    assert "constant_series" not in {each.code for each in series_findings(made.series)}
    assert np.abs(made.predictions - 0.4).mean() < 0.2


def test_late_starters_are_scored_in_one_unit_before_and_after_their_first_year():
    values = np.random.default_rng(0).normal(size=(100, 84)) + 5 * np.arange(84)
    values[50:, :68] = np.nan
    made = forecast(values[:, :80], freq="QS")
    # By the change over a quarter, the first backtests of the late ones would score fourfold.
    young = made.backtests.scales[:, np.isnan(made.series.panel.values[:, 0])]
    assert np.nanmin(young) > 15 and np.isnan(young[3]).all()


def test_a_hard_period_in_the_backtests_does_not_excuse_losing_to_the_naive_forecast():
    random = np.random.default_rng(0)
    values = random.normal(100, 5, (100, 84))
    values[:, 68:70] += random.normal(0, 30, (100, 2))
    made = forecast(values[:, :80], season=1)
    assert outcome(made, values, season=1)[1] == "passed"
    made.combination.forecasts[-1] += 10
    found, status = outcome(made, values, season=1)
    assert found.allowed < found.mase < found.expected.high and status == "warned"


@pytest.mark.parametrize("skewed", [True, False])
def test_forecasts_that_add_up_to_too_little_say_so(skewed):
    values = np.random.default_rng(0).normal(size=(100, 44))
    values = np.exp(3 + values) if skewed else 20 + values
    made = forecast(values[:, :40], "log_ets")
    errors, total = made.predictions - made.backtests.actual[-2], made.backtests.actual[-2].sum()
    assert made.totals.bias == pytest.approx(made.predictions.mean() / values.mean() - 1, abs=0.06)
    assert made.totals.wape == pytest.approx(np.abs(errors).sum() / total, rel=0.15)
    assert ("forecast_bias" in {each.code for each in backtest_findings(made)}) == skewed
    assert "(WAPE)" in forecast_chapters(made)[1].verdict[0]
    assert forecast(values[:5, :40] - 20).totals is None
