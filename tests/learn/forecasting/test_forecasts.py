"""Forecasts of whole tables: what they see, what they get right, and what is refused."""

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.forecasting import track_record
from outfold.analysis.forecasting.checks import backtest_findings, series_findings
from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.forecasting import SeriesSettings
from outfold.data.reading import read_table
from outfold.learn.forecasting.backtests import run_backtests
from outfold.learn.forecasting.future import with_future
from outfold.learn.forecasting.models import portfolio
from outfold.learn.forecasting.run import make_forecast
from outfold.learn.forecasting.table import build_series
from outfold.learn.pool import InlinePool
from outfold.report.chapters.forecast import forecast_chapters
from outfold.report.page import render_page

QUICK = ("ets", "linear")


def shops(count=12, length=80, seed=0):
    """Daily sales with a weekly pattern, a wandering level, and noise of 1."""
    random, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=length)
    y = 50 + random.normal(0, 5, (count, 7))[:, days.day_of_week]
    y += random.normal(size=y.shape) + random.normal(0, 0.3, y.shape).cumsum(axis=1)
    names = np.repeat([f"shop {n}" for n in range(count)], length)
    return pd.DataFrame({"shop": names, "day": np.tile(days, count), "y": y.ravel()})


def series_of(frame, horizon=7, future=None, reading=None, **settings):
    settings = {"series": ("shop",) if "shop" in frame else ()} | settings
    table = read_table(frame, reading := ReadSettings(**reading or {}))
    found = build_series(table, SeriesSettings(target="y", time="day", horizon=horizon, **settings))
    return (
        found if future is None else with_future(found, read_table(future, reading, table.schema))
    )


def forecast(frame, horizon=7, models=QUICK, level=0.9, **settings):
    series = series_of(frame, horizon, **settings)
    backtests = run_backtests(series.panel, portfolio.choose_models(models), InlinePool(), 0)
    assert not backtests.failures
    return make_forecast(series, backtests, level)


def split(frame, horizon=7):
    later = frame["day"] >= np.sort(frame["day"].unique())[-horizon]
    return frame[~later], frame[later]


def statuses(made):
    return {f.code: f.status for f in (*series_findings(made.series), *backtest_findings(made))}


def test_values_after_an_origin_change_nothing_that_was_forecast_from_it():
    random, frame = np.random.default_rng(0), shops(6, 43)
    # Counted periods, so that the season has to be found from the values.
    frame["day"] = frame.groupby("shop").cumcount()
    frame.loc[frame["shop"] == "shop 0", "y"] = random.poisson(0.3, 43)
    frame["visits"], frame["price"] = random.normal(size=(2, len(frame)))
    frame["sky"], frame["floor"] = random.choice(["sun", "rain"], len(frame)), 1.5
    frame["size"] = frame["shop"].str[-1].astype(float) + 0.5
    history, later = split(frame.drop(index=[3, 50, 51, 70, *range(86, 100)]), 3)
    settings = {"models": (), "future": later[["shop", "day", "price"]]}
    before = forecast(history, 3, **settings)

    origin = 5
    last = history["day"].max() - before.backtests.offsets[origin]
    after, changed = history["day"] > last, history.copy()
    changed.loc[after, "y"] = -1000 * (changed["day"] % 2) * random.uniform(1, 2, len(changed))
    changed.loc[after, ["visits", "floor", "size"]] = random.normal(99, 9, (after.sum(), 3))
    changed.loc[after, "sky"] = "fog"
    changed.loc[history["day"] > last + 3, "price"] *= 100
    again = forecast(changed, 3, **settings)

    def from_origins(made):
        tested = made.backtests
        return [
            *tested.forecasts.values(),
            made.combination.forecasts,
            tested.scales,
            tested.error_scales,
        ]

    assert before.series.panel.seasons == (7,) != again.series.panel.seasons
    for first, second in zip(from_origins(before), from_origins(again), strict=True):
        np.testing.assert_array_equal(first[: origin + 1], second[: origin + 1])
        assert not np.allclose(first[-1], second[-1], equal_nan=True)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_score_and_each_steps_intervals_hold_on_later_values(level):
    history, later = split(shops(400, 70))
    made = forecast(history, level=level, models=("ets",))
    actual, score = later["y"].to_numpy().reshape(-1, 7), made.scores["mase"]
    scale = history.groupby("shop", sort=False)["y"].apply(lambda y: y.diff(7).abs().mean())
    mase = (np.abs(actual - made.predictions) / scale.to_numpy()[:, None]).mean()
    assert score.low < mase < score.high < score.baseline
    covered = (made.intervals.low <= actual) & (actual <= made.intervals.high)
    assert covered.mean() == pytest.approx(level, abs=0.03)
    assert covered.mean(axis=0) == pytest.approx(np.full(7, level), abs=0.08)
    assert statuses(made)["no_signal"] == "passed"


def test_a_scale_that_rests_on_one_change_does_not_decide_the_score():
    frame = shops(12, 60)
    back = forecast(frame, models=("theta",)).offsets[-1]
    young = frame[52 - back : 60].assign(shop="new")
    young.iloc[7, 2] = young.iloc[0, 2] + 1e-6
    assert forecast(pd.concat([frame, young]), models=("theta",)).scores["mase"].high < 2


def test_nothing_beats_the_naive_forecast_of_random_walks():
    walks = shops(30, 60).assign(y=np.random.default_rng(0).normal(size=(30, 60)).cumsum(1).ravel())
    made = forecast(walks, season=1)
    assert statuses(made)["no_signal"] == "warned"
    widths = (made.intervals.high - made.intervals.low).mean(axis=0)
    assert widths[-1] / widths[0] == pytest.approx(7**0.5, rel=0.25)


def test_covariates_that_are_known_ahead_move_the_forecast():
    frame, random = shops(), np.random.default_rng(1)
    frame["offer"] = random.random(len(frame)) < 0.2
    frame["event"] = np.tile(random.choice([None, "fair"], 80, p=[0.8, 0.2]), 12)
    frame["y"] += 20 * frame["offer"] - 10 * (frame["event"] == "fair")
    history, later = split(frame)
    # Its rows may come in any order.
    made = forecast(history, future=later.drop(columns="y")[::-1])
    assert np.abs(made.predictions.ravel() - later["y"]).mean() < 1.3
    calendar = later[["day", "event"]].drop_duplicates()
    known = series_of(history, future=calendar).panel.covariates
    assert [each.known_ahead for each in known] == [False, True]
    assert (known[1].values[:, -7:] == known[1].values[0, -7:]).all()
    with pytest.raises(InputError, match="no row for 12 periods, such as 2024-03-20 of 'shop 0'"):
        series_of(history, future=calendar[:-1])
    with pytest.raises(InputError, match="'rain', which the history lacks"):
        series_of(history, future=calendar.assign(rain=1.5))


def test_a_past_covariate_that_leads_the_target_is_used():
    frame = shops().assign(orders=np.random.default_rng(1).normal(size=960))
    frame["y"] += 10 * frame.groupby("shop")["orders"].shift(3, fill_value=0)
    with_it, without = (forecast(frame, 3, drop=d).scores["mase"].value for d in ((), ("orders",)))
    assert with_it < 0.6 * without


def test_awkward_series_each_get_a_sound_forecast():
    frame = shops(8, 50)
    shop, day = frame["shop"].str[-1].astype(int), frame.groupby("shop").cumcount()
    frame.loc[shop == 0, "y"] = 3.3
    frame.loc[shop == 1, "y"] = np.maximum(40 - day, 0)
    frame.loc[shop == 6, "y"] = np.nan
    gone = (shop == 2) & (day < 49) | (shop == 3) & (day > 30) | (shop == 4) & (day % 3 == 0)
    made = forecast(frame[~gone], models=())
    rows = made.frame().set_index("shop")
    assert list(rows) == ["day", "prediction", "low", "high"] and len(rows) == 7 * 7
    assert ((rows.low >= 0) & (rows.low <= rows.prediction) & (rows.prediction <= rows.high)).all()
    assert (rows.loc["shop 0", "prediction"] == 3.3).all()
    assert (rows.loc["shop 2", "high"] > rows.loc["shop 2", "low"] + 1).all()
    assert rows.loc["shop 3", "day"].iloc[0] == pd.Timestamp("2024-02-01")
    codes = {"constant_series", "short_series", "ended_early", "missing_periods", "empty_series"}
    assert codes <= set(statuses(made))
    assert "the least accurate)" in render_page("Forecast", forecast_chapters(made))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 20, [0, 0, 0]),
        ([5] * 19 + [6], None),
        ([3, 1, 4, 1, 5, 9], None),
        (1e9 + 2.0 * np.arange(30), 1e9 + np.array([60, 62, 64])),
        (-np.arange(30.0), [-30, -31, -32]),
        ([1, 2, 3, 4, 5, 6, 9] * 4, [1, 2, 3]),
    ],
    ids=["zeros", "one change", "six values", "line", "negative line", "cycle"],
)
def test_one_plain_series(values, expected):
    days = pd.date_range("2024-01-01", periods=len(values))
    made = forecast(pd.DataFrame({"day": days, "y": values}), 3, (*QUICK, "theta", "log_ets"))
    assert np.isfinite(made.frame()[["prediction", "low", "high"]]).all(axis=None)
    if expected is not None:
        assert made.predictions[0] == pytest.approx(expected, abs=0.05)
    assert "<svg" in render_page("Forecast", forecast_chapters(made))


def test_intermittent_demand_adds_up_and_absent_rows_can_be_zeros():
    random, frame = np.random.default_rng(0), shops(60, 100)
    frame["y"] = (random.random(6000) < 0.15) * random.integers(1, 6, 6000)
    history, later = split(frame)
    made = forecast(history[history["y"] > 0], fill_zero=True)
    assert made.series.panel.current.all() and statuses(made)["intermittent"] == "passed"
    assert made.predictions.mean() == pytest.approx(0.45, rel=0.15)
    both = later.merge(made.frame())
    assert 0.85 < both["y"].between(both["low"], both["high"]).mean() < 0.95


def test_a_log_of_sales_gets_its_zeros_unasked_and_other_gaps_stay_unknown():
    random = np.random.default_rng(0)
    frame = shops().assign(y=random.poisson(0.8, 960))
    sold = series_of(frame[frame["y"] > 0])
    assert np.nanmean(sold.panel.values) == pytest.approx(frame["y"].mean(), rel=0.03)
    assert [each.code for each in sold.findings] == ["assumed_zeros"]
    holed = frame[random.random(960) > 0.2]
    for unknown in (
        series_of(frame[frame["y"] > 0], fill_zero=False),
        series_of(holed),
        series_of(holed.assign(y=holed["y"] + 5)),
        series_of(frame.assign(y=frame["y"] + 1)),
    ):
        assert not unknown.zero_filled.any() and not unknown.findings


def test_zeros_at_night_are_no_intermittence_and_leave_the_days_intervals_whole():
    hours, random = pd.date_range("2024-01-01", periods=24 * 15, freq="h"), np.random.default_rng(0)
    y = random.normal(50, 5, (30, len(hours))) * (hours.hour // 8 == 1)
    frame = pd.DataFrame(
        {"shop": np.repeat(range(30), 360), "day": np.tile(hours, 30), "y": y.ravel()}
    )
    history, later = split(frame, 24)
    both = later.merge(forecast(history, 24, ("theta",)).frame())
    day, night = both[both["y"] > 0], both[both["y"] == 0]
    assert (night["high"] == 0).all() and (day["low"] > 30).all()
    assert day["y"].between(day["low"], day["high"]).mean() == pytest.approx(0.9, abs=0.05)


def test_periods_taken_as_zero_need_their_covariates_or_the_blanks_would_tell():
    frame = shops(2).assign(offer=np.arange(160) % 3, y=(np.arange(160) % 11 != 5) * 2.5)
    history, later = split(frame)
    settings = {"frame": history[history["y"] > 0], "fill_zero": True}
    with pytest.raises(InputError, match="2024-01-06 of 'shop 0'.*each that --fill-zero adds"):
        series_of(future=later, **settings)
    (offer,) = series_of(future=frame, **settings).panel.covariates
    assert offer.values.ravel().tolist() == frame["offer"].tolist()


@pytest.mark.parametrize("written", ["zone", "offsets", "local clock"])
def test_a_change_of_the_clocks_keeps_the_hours_in_step(written):
    hours = pd.date_range("2024-10-20", periods=24 * 12, freq="h", tz="Europe/Paris")
    times = {
        "zone": hours,
        "offsets": hours.map(pd.Timestamp.isoformat),
        "local clock": hours.tz_localize(None),
    }[written]
    frame = pd.DataFrame({"day": times, "y": 100.0 + hours.hour})
    made = forecast(frame[:-24], 24, ("seasonal_naive",))
    assert made.predictions[0] == pytest.approx(frame["y"][-24:])
    assert list(map(pd.Timestamp, made.frame()["day"])) == list(map(pd.Timestamp, times[-24:]))
    assert ("clock_change" in statuses(made)) == (written == "local clock")


def test_one_mistyped_value_is_named_and_does_not_move_the_forecast():
    frame = shops(2)
    clean = forecast(frame)
    frame.loc[30, "y"] *= 1000
    made = forecast(frame)
    assert made.predictions == pytest.approx(clean.predictions, abs=0.5)
    (found,) = (each for each in series_findings(made.series) if each.code == "outlier")
    assert "'shop 0'" in found.message and "at 2024-01-31" in found.message


def test_a_last_period_that_is_not_complete_is_noticed():
    frame = shops()
    assert "last_period" not in {each.code for each in series_findings(series_of(frame))}
    frame.loc[frame["day"] == frame["day"].max(), "y"] *= 0.4
    assert "last_period" in {each.code for each in series_findings(series_of(frame))}


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda f: f, {"series": ()}, r"rows 1 and 81 are both 2024-01-01.*'shop' would do"),
        (lambda f: pd.concat([f, f[5:6]]), {}, "2024-01-06 for 'shop 0'.*remove the duplicates"),
        # The clocks of Havana showed this midnight twice, but these are days.
        (
            lambda f: f.assign(day=f["day"] - pd.Timedelta(days=57)).iloc[[0, *range(80)]],
            {},
            "both 2023-11-05",
        ),
        (lambda f: f.assign(y="high"), {}, "Only numbers can be forecast"),
        (lambda f: f[:4], {}, "The longest series has 4 days"),
        (lambda f: f, {"horizon": 500}, "shorten --horizon"),
        (lambda f: f, {"drop": ("day",)}, "'day' is named twice"),
        (lambda f: f.assign(low=1), {"series": ("shop", "low")}, "a column 'low' of its own"),
        (
            lambda f: f.replace(pd.Timestamp("2024-01-09"), pd.Timestamp("2042-01-09")),
            {},
            "jumps from 2024-03-20 to 2042-01-09",
        ),
    ],
)
def test_bad_tables_are_refused_with_the_remedy(change, settings, message):
    with pytest.raises(InputError, match=message):
        series_of(change(shops(2)), **settings)


def test_a_model_that_fails_is_left_out_and_named(monkeypatch):
    monkeypatch.setitem(portfolio.MODELS, "theta", lambda panel, seed: 1 / 0)
    series = series_of(shops())
    tested = run_backtests(series.panel, portfolio.choose_models(("ets", "theta")), InlinePool(), 0)
    made = make_forecast(series, tested, 0.9)
    assert list(made.leaderboard["model"]) == ["ets", "seasonal_naive"]
    assert statuses(made)["candidate_failed"] == "warned"


def test_a_later_table_scores_the_forecast_and_tells_harm_from_chance():
    def status(frame, earlier):
        outcomes = track_record.score_earlier(series_of(frame), [("run", earlier)])
        return track_record.track_record_finding(outcomes).status

    alarms = []
    for seed in range(10):
        frame = shops(seed=seed)
        history, later = split(frame)
        earlier = track_record.issued(made := forecast(history, models=("theta",)))
        alarms += [status(each, earlier) for each in (frame, split(frame, 6)[0], frame[:-400])]
        assert status(pd.concat([history, later.assign(y=later["y"] + 3)]), earlier) == "warned"
    assert alarms.count("passed") >= 28
    (outcome,) = track_record.score_earlier(
        series_of(frame[::-1]), [("a", earlier), ("b", earlier)]
    )
    errors = np.abs(later["y"].to_numpy().reshape(-1, 7) - made.predictions)
    assert outcome.mase == pytest.approx((errors / made.series.panel.scale[:, None]).mean())
    # The same rows again cover nothing, and another table's are not these series.
    assert status(history, earlier) == status(shops(seed=99), earlier) == "not_run"
