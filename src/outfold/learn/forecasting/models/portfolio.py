"""The models by name, and what is done around each of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.errors import InputError, suggestion
from outfold.learn.forecasting.models.autoregression import linear, neural
from outfold.learn.forecasting.models.boosting import boosting
from outfold.learn.forecasting.models.regression import with_effects
from outfold.learn.forecasting.models.smoothing import ets, log_ets, theta
from outfold.learn.forecasting.naive import seasonal_naive
from outfold.learn.forecasting.panel import Panel

BASELINE = "seasonal_naive"


def _naive(panel: Panel, seed: int = 0) -> Floats:
    return seasonal_naive(panel.values, panel.season, panel.horizon)


# The slowest come first, so that the workers finish together. `log_ets` finds its own effects of
# covariates, and `theta` goes without, for the backtests to fall back on.
MODELS: dict[str, Callable[[Panel, int], Floats]] = {
    "boosting": partial(with_effects, boosting),
    "neural": partial(with_effects, neural),
    "linear": partial(with_effects, linear),
    "ets": partial(with_effects, ets),
    "log_ets": log_ets,
    "theta": theta,
    BASELINE: _naive,
}


def choose_models(names: tuple[str, ...]) -> list[str]:
    """Those named, or else all. The baseline is always among them, and last."""
    if unknown := [name for name in names if name not in MODELS]:
        raise InputError(
            f"There is no forecasting model {unknown[0]!r}. {suggestion(unknown[0], MODELS)}"
        )
    return [name for name in MODELS if name in (*(names or MODELS), BASELINE)]


def run_model(name: str, panel: Panel, seed: int) -> Floats:
    """Intermittent series are fitted apart. One that only ever repeats itself goes on so."""
    naive = _naive(panel)
    found = naive.copy()
    for sparse in (False, True):
        series = np.flatnonzero((panel.intermittent == sparse) & ~np.isnan(panel.scale))
        if len(series):
            found[series] = MODELS[name](replace(panel.take(series), aims_at_mean=sparse), seed)
    found = np.maximum(np.where(np.isfinite(found), found, naive), panel.floor)
    return np.where(panel.closed(panel.horizon), 0, found)
