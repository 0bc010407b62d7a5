"""The local models against statsmodels, and each model against a pattern that it should find."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel

from outfold.learn.forecasting.frequency import find_timeline
from outfold.learn.forecasting.models.portfolio import BASELINE, MODELS, run_model
from outfold.learn.forecasting.models.smoothing import smooth, theta
from outfold.learn.forecasting.panel import Panel


def quarterly(values, horizon=8):
    times = pd.Series(pd.date_range("2000", periods=values.shape[1], freq="QS"), name="t")
    found = find_timeline(times, np.zeros(len(times), int))
    return Panel(values, found.frequency, np.full(len(values), found.periods[-1] + 0.0), horizon)


def test_the_recursion_is_that_of_statsmodels():
    pattern, parameters = np.array([3.0, -1, 0, -2]), [0.3, 0.05, 0.2, 0.9]
    y = 10 + np.tile(pattern, 10) + np.random.default_rng(0).normal(size=40).cumsum()
    first = {"initial_level": 10, "initial_trend": 0.5, "initial_seasonal": pattern}
    theirs = ETSModel(y, "add", "add", True, "add", 4, "known", **first).smooth(parameters)
    states = np.array([[10.0]]), np.array([[0.5]]), pattern[None]
    ours = smooth(y[None], np.array([parameters]).T, *states, horizon=6)
    assert ours.errors[0, 0] == pytest.approx(np.abs(theirs.resid).mean(), rel=1e-4)
    assert ours.forecasts[0, 0] == pytest.approx(theirs.forecast(6), rel=1e-4)


def test_theta_agrees_with_statsmodels():
    random = np.random.default_rng(0)
    y = 100 + random.normal(1, 1, 200).cumsum() + random.normal(size=200)
    panel = quarterly(y[None])
    ours = theta(replace(panel, frequency=replace(panel.frequency, seasons=())))[0]
    theirs = ThetaModel(y, deseasonalize=False).fit().forecast(8).to_numpy()
    assert ours == pytest.approx(theirs, abs=0.3)
    assert np.diff(ours) == pytest.approx(np.diff(theirs), rel=1e-3)


@pytest.mark.parametrize("model", [name for name in MODELS if name != BASELINE])
def test_each_model_beats_the_baseline_in_any_unit(model):
    random = np.random.default_rng(0)
    values = 50 + 0.4 * np.arange(48) + np.tile(random.normal(0, 4, (20, 4)), 12)
    values += random.normal(size=values.shape)
    history, later = values[:, :-8].copy(), values[:, -8:]
    history[:5, :9], history[5:9, 20:23] = np.nan, np.nan
    found, naive = (run_model(name, quarterly(history), 0) for name in (model, BASELINE))
    assert np.abs(found - later).mean() < 0.8 * np.abs(naive - later).mean()
    assert run_model(model, quarterly(history / 2**30), 0) * 2**30 == pytest.approx(found, rel=0.01)
