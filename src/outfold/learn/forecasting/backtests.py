"""Rolling-origin backtests (Tashman, 2000): every model is fitted afresh at every origin.

An origin lies the same number of periods before each series' end, as the forecast itself does.
"""

import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.intervals import error_scale
from outfold.learn.forecasting.models.portfolio import BASELINE, run_model
from outfold.learn.forecasting.naive import MIN_CHANGES, naive_error
from outfold.learn.forecasting.panel import Panel
from outfold.learn.pool import Pool
from outfold.learn.threads import one_thread

# Half of this many periods are left to fit on, and the other half to test on.
MIN_PERIODS = 6
# One series gets this many origins. More series tell as much in fewer, down to the least.
_MOST_ORIGINS, _LEAST_ORIGINS = 16, 5


@dataclass(frozen=True)
class Backtests:
    """Origins run from the earliest to the forecast's own, at which there is no actual value."""

    # How many periods before its series' end each origin is.
    offsets: Ints
    # For each model, origins x series x steps. NaN for a series that had not begun.
    forecasts: dict[str, Floats]
    # Origins x series x steps.
    actual: Floats
    error_scales: Floats
    # Origins x series: the scale of MASE, or NaN if it is not scored, and which were intermittent.
    scales: Floats
    intermittent: Ints
    # For each origin, the lowest possible value.
    floors: Floats
    seconds: dict[str, float]
    # Why each model that is not among the forecasts failed.
    failures: dict[str, str]


def plan_origins(panel: Panel) -> Ints:
    """A horizon apart, or closer, so that the typical series keeps half its length."""
    lengths, horizon = panel.values.shape[1] - panel.starts, panel.horizon
    count = max(round(_MOST_ORIGINS / len(lengths) ** 0.25), _LEAST_ORIGINS)
    earliest = min(int(np.median(lengths[lengths >= MIN_PERIODS])) // 2, count * horizon)
    latest = max(min(horizon, earliest - count + 1), 1)
    return np.append(np.unique(np.linspace(latest, earliest, count).round())[::-1], 0).astype(int)


def run_backtests(
    panel: Panel,
    models: list[str],
    pool: Pool,
    seed: int,
    progress: Callable[[str], None] = lambda model: None,
) -> Backtests:
    offsets, shared = plan_origins(panel), pool.share(panel)
    shape = (len(offsets), len(panel.values), panel.horizon)
    jobs = {(m, back): pool.submit(_fit, shared, m, back, seed) for m in models for back in offsets}
    error_scales, scales = np.full(shape, np.nan), np.full(shape[:2], np.nan)
    intermittent, floors = np.zeros(shape[:2], bool), np.zeros(len(offsets))
    for origin, back in enumerate(offsets):
        history, begun = panel.until(back)
        error_scales[origin, begun] = error_scale(history)
        intermittent[origin, begun], floors[origin] = history.intermittent, history.floor
        scale, changes = naive_error(history.values, history.season, panel.values[begun])
        scales[origin, begun] = np.where(changes >= MIN_CHANGES, scale, np.nan)

    def result(model: str, back: int) -> tuple[Floats, float]:
        job: Future = jobs.pop((model, back))
        # One worker's death fails every job in flight, the blameless too.
        if isinstance(job.exception(), BrokenExecutor):
            job = pool.submit(_fit, shared, model, back, seed)
        return job.result()

    forecasts, seconds, failures = {}, {}, {}
    for model in models:
        try:
            found, times = zip(*[result(model, back) for back in offsets], strict=True)
        except Exception as error:
            if model == BASELINE:
                raise
            failures[model] = f"{type(error).__name__}: {error}"
        else:
            forecasts[model], seconds[model] = np.array(found), sum(times)
            progress(model)
    actual = np.array([panel.following(back) for back in offsets])
    return Backtests(
        offsets, forecasts, actual, error_scales, scales, intermittent, floors, seconds, failures
    )


def _fit(panel: Panel, model: str, back: int, seed: int) -> tuple[Floats, float]:
    began = time.perf_counter()
    history, begun = panel.until(back)
    forecasts = np.full((len(panel.values), panel.horizon), np.nan)
    with one_thread():
        forecasts[begun] = run_model(model, history, seed)
    return forecasts, time.perf_counter() - began
