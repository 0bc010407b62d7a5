"""The frequency and seasons of a column, and the times that follow it."""

import numpy as np
import pandas as pd
import pytest

from outfold.core.errors import InputError
from outfold.learn.forecasting.frequency import find_timeline
from outfold.learn.forecasting.naive import naive_error, seasonal_naive
from outfold.learn.forecasting.seasons import find_seasons

HOURS = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
WEEKS = pd.date_range("2019-06-03", periods=90, freq="W-MON")


def dates(freq, start="2021-01-01", periods=60, **options):
    return pd.date_range(start, periods=periods, freq=freq, **options)


CALENDARS = {
    "hours": (dates("h"), "hour", (24, 168)),
    "quarter hours": (dates("15min"), "15-minute period", (96, 672)),
    "days": (dates("D"), "day", (7, 364)),
    "days at six": (dates("D", "2021-01-01 18:00"), "day", (7, 364)),
    "business days": (dates("B"), "business day", (5, 260)),
    "business days at six": (dates("B", "2021-01-01 18:00"), "business day", (5, 260)),
    "closed on Sundays": (dates("D")[dates("D").day_of_week < 6], "business day", (6, 312)),
    "opening hours": (HOURS[(HOURS.hour // 8 == 1) & (HOURS.day_of_week < 5)], "hour", (8, 40)),
    "weeks": (dates("W-THU"), "week", (52,)),
    "four weeks": (dates("28D", "2021-01-30", 19), "4-week period", (13,)),
    "month starts": (dates("MS"), "month", (12,)),
    "month ends": (dates("ME"), "month", (12,)),
    "last weekdays": (dates("BME"), "month", (12,)),
    "first weekdays": (dates("BMS"), "month", (12,)),
    "mid-months": (dates("MS") + pd.Timedelta(days=14), "month", (12,)),
    "quarter ends": (dates("QE-NOV"), "quarter", (4,)),
    "year ends": (dates("YE", "1950"), "year", ()),
    "hours into summer": (dates("h", "2024-03-28 20:00", tz="Europe/Paris"), "hour", (24, 168)),
    "hours into winter": (dates("h", "2024-10-26", tz="Europe/Paris"), "hour", (24, 168)),
    "local days": (dates("D", "2024-03-01", 245, tz="Europe/Paris"), "day", (7, 364)),
    "local months": (dates("MS", tz="Australia/Sydney"), "month", (12,)),
    "years": (np.arange(1960, 2020), "year", ()),
    "decimal years": ((2000 + np.arange(60) / 12).round(11), "month", (12,)),
    "rounded decimal years": ((2000 + np.arange(60) / 12).round(2), "month", (12,)),
    "counted periods": (np.arange(60) * 5, "period", None),
    "202401": (dates("MS").strftime("%Y%m").astype(int), "month", (12,)),
    "20240131": (dates("D").strftime("%Y%m%d").astype(int), "day", (7, 364)),
    "2024Q1": (dates("QS").to_period("Q").astype(str), "quarter", (4,)),
    "Q1 2024": (dates("QS").to_period("Q").strftime("Q%q %Y"), "quarter", (4,)),
    "2020-W53": (WEEKS.strftime("%G-W%V"), "week", (52,)),
}


@pytest.mark.parametrize(("times", "name", "seasons"), CALENDARS.values(), ids=list(CALENDARS))
def test_a_calendar_is_named_and_continued_despite_missing_periods(times, name, seasons):
    kept = np.random.default_rng(0).permutation(np.delete(np.arange(len(times) - 9), [3, 5, 6]))
    found = find_timeline(pd.Series(times[kept], name="t"), np.zeros(len(kept), int))
    assert (found.frequency.name, found.frequency.seasons) == (name, seasons)
    assert (found.periods - found.periods.min() == kept).all()
    later = found.periods.max() + found.phases[0] + np.arange(1, 10)
    assert list(found.frequency.labels(later)) == list(times[-9:])


def test_each_series_keeps_its_own_weekday():
    times = pd.Series([*dates("W-SUN", periods=9), *dates("W-MON", periods=9)], name="t")
    found = find_timeline(times, np.repeat([0, 1], 9))
    assert list(found.frequency.labels(found.periods[[8, 17]] + found.phases)) == [*times[[8, 17]]]


def test_readings_that_come_a_few_seconds_late_are_hourly():
    late = pd.to_timedelta(np.random.default_rng(0).integers(0, 40, 200), unit="s")
    found = find_timeline(pd.Series(HOURS[:200] + late, name="t"), np.zeros(200, int))
    assert found.frequency.labels(found.periods[-1:] + found.phases + 1)[0] == HOURS[200]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([*HOURS[:50], pd.Timestamp("2024-01-01 10:30")], "10:30:00 is out of step"),
        (HOURS[0] + pd.to_timedelta(np.arange(50) ** 3, unit="s"), "total the rows by hour"),
        ([44_197, 44_228, 44_256, 44_287, 44_317, 44_348], "serial dates, pass --types t=datetime"),
        (["north", "south"], "cannot all be read as times"),
        ([3, 3], "No series has two different values"),
    ],
)
def test_times_without_a_frequency_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        find_timeline(pd.Series(times, name="t"), np.zeros(len(times), int))


@pytest.mark.parametrize("seasons", [(4,), (7,), (12,), (52,), (24, 168)])
def test_seasons_are_found_from_the_values(seasons):
    random, periods = np.random.default_rng(0), np.arange(8 * seasons[-1] + 20)
    pattern = sum(random.normal(size=n)[periods % n] * 200 / (n + 50) for n in seasons)
    values = pattern + random.normal(size=len(periods)).cumsum()
    assert find_seasons(values[None]) == seasons


def test_noise_walks_and_lines_seldom_have_a_season():
    noise = np.random.default_rng(0).normal(size=(100, 1, 120))
    found = [find_seasons(each) for each in (*noise, *noise.cumsum(axis=2))]
    assert sum(map(bool, found)) <= 6
    assert find_seasons(noise[:, 0]) == find_seasons(0.1 * np.arange(99.0)[None]) == ()


def test_the_seasonal_naive_forecast_reaches_back_over_missing_periods():
    nan = np.nan
    values = np.array([[1, 2, 3, 4, nan, 6], [nan, nan, nan, nan, 7, 9]])
    assert seasonal_naive(values, 3, 4).tolist() == [[4, 2, 6, 4], [9, 7, 9, 9]]


def test_the_scale_is_the_change_over_a_season_only_for_series_with_two_of_them():
    whole = np.tile(np.arange(24.0), (2, 1))
    whole[1, 0] = np.nan
    for end, changes in ((24, [12, 22]), (14, [2, 12])):
        scales, counts = naive_error(whole[:, :end], 12, whole)
        assert (scales.tolist(), counts.tolist()) == ([12, 1], changes)
