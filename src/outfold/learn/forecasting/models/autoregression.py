"""Pooled autoregressions (Montero-Manso and Hyndman, 2021): a linear one and a neural network.

Each maps a window of any series to all steps of the horizon at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.learn.forecasting.models.windows import (
    LIMIT,
    MAX_LAGS,
    MIN_EXAMPLES,
    running_pattern,
    sample_windows,
    window_length,
)
from outfold.learn.forecasting.panel import Panel

# Bounds the windows times their inputs and outputs.
_MAX_CELLS = 2_000_000
# Rounds of iteratively reweighted least squares, and the ridge penalty for each step's root.
_ROUNDS, _RIDGE = 6, 5.0
# The network. Longer training, or less weight decay, fitted the noise of short series.
_HIDDEN, _BATCH, _EPOCHS, _MAX_STEPS, _RATE, _WEIGHT_DECAY = 96, 256, 40, 1200, 3e-3, 0.5
# Within this distance of zero the absolute error is rounded off, as in Huber's loss.
_HUBER = 0.05


@dataclass(frozen=True)
class _Examples:
    x: Floats
    # Examples x steps. A step beyond the history has no weight.
    y: Floats
    weights: Floats
    squared: bool


_Fit = Callable[[_Examples, Floats, np.random.Generator], Floats]


def linear(panel: Panel, seed: int) -> Floats:
    return _forecast(panel, _fit_linear, seed)


def neural(panel: Panel, seed: int) -> Floats:
    return _forecast(panel, _fit_network, seed)


def _forecast(panel: Panel, fit: _Fit, seed: int) -> Floats:
    """What is fitted is the distance from the latest level plus the seasonal pattern."""
    (count, width), length, season = panel.values.shape, window_length(panel), panel.season
    random = np.random.default_rng(seed)
    windows = sample_windows(panel, _MAX_CELLS // (length + panel.horizon), random)
    if len(windows.training) < MIN_EXAMPLES:
        return np.full((count, panel.horizon), np.nan)
    pattern = running_pattern(panel, season)

    def seasonal(steps: int) -> Floats:
        found = windows.at(pattern, np.arange(steps) % season + 1 - season)
        return np.clip(found / windows.scale[:, None], -LIMIT, LIMIT).astype(np.float32)

    means = windows.scaled(
        np.transpose([windows.mean(panel.filled, n) for n in (2 * length, width)])
    )
    ages = windows.origins - panel.starts[windows.series] + 1
    columns = [
        windows.scaled(windows.at(panel.filled, -np.arange(length))),
        seasonal(min(season, MAX_LAGS)),
        means / 4,
        np.clip(means[:, 1] / ages * 2 * max(season, 4), -5, 5),
        np.tanh(windows.centre / windows.scale / 10),
        np.ones(len(ages)),
        *windows.past_covariates(),
    ]
    x, base = np.column_stack(columns).astype(np.float32), seasonal(panel.horizon)
    y = (windows.targets() - base)[count:]
    weights = (windows.weights[count:, None] * ~np.isnan(y)).astype(np.float32)
    examples = _Examples(x[count:], np.nan_to_num(y), weights, panel.aims_at_mean)
    return windows.restored(base[:count] + fit(examples, x[:count], random))


def _fit_linear(examples: _Examples, new: Floats, random: np.random.Generator) -> Floats:
    x, y, seen = examples.x.astype(float), examples.y, examples.weights > 0
    fitted, penalty = np.zeros(y.shape), _RIDGE * y.shape[1] ** 0.5 * np.eye(x.shape[1])
    for _ in range(_ROUNDS):
        # A step without a value takes its own fitted one, so that it pulls nowhere.
        filled = np.where(seen, y, fitted)
        errors = np.abs(filled - fitted).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
        errors = errors.mean() if examples.squared else errors + 0.1 * errors.mean()
        weighted = x.T * examples.weights.mean(axis=1) / (errors + 1e-9)
        slopes = np.linalg.solve(weighted @ x + penalty, weighted @ filled)
        fitted = x @ slopes
    return new @ slopes


def _layers(net: list[Floats], x: Floats) -> list[Floats]:
    """Two hidden layers of rectifiers, beside a linear path. A constant input is their bias."""
    first = np.maximum(x @ net[0], 0)
    second = np.maximum(first @ net[1], 0)
    return [first, second, second @ net[2] + x @ net[3]]


def _fit_network(examples: _Examples, new: Floats, random: np.random.Generator) -> Floats:
    """By AdamW, with a rate that falls to zero."""
    (count, inputs), outputs = examples.x.shape, examples.y.shape[1]
    shapes = [(inputs, _HIDDEN), (_HIDDEN, _HIDDEN), (_HIDDEN, outputs), (inputs, outputs)]
    net = [
        (random.normal(size=shape) * gain / shape[0] ** 0.5).astype(np.float32)
        for shape, gain in zip(shapes, (1, 1, 0.1, 0), strict=True)
    ]
    means, squares = ([np.zeros_like(each) for each in net] for _ in range(2))
    steps = int(np.clip(_EPOCHS * count / _BATCH, 50, _MAX_STEPS))
    for step in range(1, steps + 1):
        rows = random.integers(count, size=_BATCH)
        x = examples.x[rows]
        first, second, fitted = _layers(net, x)
        error = fitted - examples.y[rows]
        error = error if examples.squared else np.clip(error / _HUBER, -1, 1)
        error *= examples.weights[rows]
        into_second = (error @ net[2].T) * (second > 0)
        into_first = (into_second @ net[1].T) * (first > 0)
        gradients = x.T @ into_first, first.T @ into_second, second.T @ error, x.T @ error
        rate = _RATE * min(step / 20, 1) * (1 - step / (steps + 1))
        for each, gradient, mean, square in zip(net, gradients, means, squares, strict=True):
            # The small terms keep an idle unit's moments from denormal numbers, which are slow.
            mean += 0.1 * (gradient + 1e-20 - mean)
            square += max(0.01, 1 / step) * (gradient * gradient + 1e-12 - square)
            each -= rate * (mean / np.sqrt(square) + _WEIGHT_DECAY * each)
    return _layers(net, new)[-1]
