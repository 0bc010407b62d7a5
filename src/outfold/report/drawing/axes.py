"""Axes with round ticks, for numbers, logarithms and instants."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.report.drawing.svg import WIDTH, label, segment
from outfold.report.text_size import text_width

_DAY = 86_400  # seconds, the unit of instants
# Each unit of the calendar: its length in seconds, its round multiples and how it is written.
_CALENDAR = (
    ("s", 1, (1, 5, 15, 30), "%H:%M:%S"),
    ("m", 60, (1, 5, 15, 30), "%H:%M"),
    ("h", 3600, (1, 3, 6, 12), "%d %b %H:%M"),
    ("D", _DAY, (1, 2, 7, 14), "%Y-%m-%d"),
    ("M", 30.4 * _DAY, (1, 2, 3, 6), "%b %Y"),
    ("Y", 365.25 * _DAY, (1, 2, 5, 10, 20, 50, 100, 1000), "%Y"),
)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    log: bool = False

    def place(self, values: Any, start: float, end: float) -> Floats:
        """Positions on the page, and NaN for what the axis cannot show."""
        return self._between(_plain(values, self.log), start, end)

    def placed_ticks(self, start: float, end: float) -> list[tuple[float, str]]:
        return [(self._between(value, start, end), text) for value, text in self.ticks]

    def _between(self, plain: Any, start: float, end: float) -> Any:
        return start + (plain - self.low) / (self.high - self.low) * (end - start)

    @property
    def label_width(self) -> float:
        return max((text_width(text) for _, text in self.ticks), default=0)


def fit_axis(series: Iterable[Any], log: bool = False, most: int = 6) -> Axis:
    """The axis that shows all these arrays, with at most about `most` ticks."""
    arrays = [np.asarray(values) for values in series if values is not None]
    values = np.concatenate([_plain(array, log) for array in arrays] or [np.empty(0)])
    values = values[~np.isnan(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    instants = any(array.dtype.kind == "M" for array in arrays)
    margin = 0.04 * (high - low)
    if margin <= max(1e-12 * abs(high), 1e-100):
        margin = _DAY if instants else 0.1 * abs(high) if abs(high) > 1e-100 else 1.0
    low, high = low - margin, high + margin
    if instants:
        ticks = _calendar_ticks(low, high, most - 2)
    elif log:
        ticks = _log_ticks(low, high, most)
    else:
        ticks = _round_ticks(low, high, most, whole=bool(np.all(values == np.round(values))))
    return Axis(low, high, tuple(ticks), log)


def x_ruling(axis: Axis, left: float, right: float, top: float, bottom: float) -> list[str]:
    """Upright grid lines with their values below, thinned where the values would collide."""
    ticks = axis.placed_ticks(left, right)
    gap = min((b - a for (a, _), (b, _) in pairwise(ticks)), default=WIDTH)
    parts = []
    for x, text in ticks[:: math.ceil((axis.label_width + 6) / max(gap, 1))]:
        parts.append(segment(x, top, x, bottom, "rule"))
        if text_width(text) / 2 <= min(x, WIDTH - x):
            parts.append(label(x, bottom + 15, text, "mid tick"))
    return parts


def _plain(values: Any, log: bool) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    array = array.astype(float)
    if log:
        array = np.log10(np.where(array > 0, array, np.nan).clip(1e-100, 1e100))
    return np.where(np.isfinite(array), array, np.nan)


def _round_ticks(low: float, high: float, most: int, whole: bool) -> list[tuple[float, str]]:
    # Whole values near zero may be shares, which need ticks between them.
    counts = whole and (high - low > 2 or low > 0.5)
    least = max((high - low) / most, 1 if counts else 0)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= 0.85 * least)
    values = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(value, _tick_text(value, step)) for value in values]


def _tick_text(value: float, step: float) -> str:
    if value == 0:
        return "0"
    if step < 1e-5 or step >= 1e12:
        return f"{value:.6g}"
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if step >= (10 if suffix == "k" else 0.5) * size:
            return f"{value / size:,.10g}{suffix}"
    # Years read badly with a separator.
    separator = "," if abs(value) >= 10_000 or step >= 500 else ""
    return f"{value:{separator}.{max(0, -math.floor(math.log10(step) + 1e-9))}f}"


def _log_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    if high - low < 0.8:
        ticks = _round_ticks(10**low, 10**high, most, whole=False)
        return [(math.log10(value), text) for value, text in ticks]
    sizes = (1, 2, 5) if 3 * (high - low) <= most + 1 else (1,)
    powers = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / most))
    values = [size * 10.0**power for power in powers for size in sizes]
    return [(math.log10(v), _tick_text(v, v)) for v in values if low <= math.log10(v) <= high]


def _calendar_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    unit, step, pattern = next(
        (unit, step, pattern)
        for unit, seconds, steps, pattern in _CALENDAR
        for step in steps
        if (high - low) / (seconds * step) <= most + 1 or step == 1000
    )
    kind = f"datetime64[{unit}]"
    first, last = np.array([low, high]).astype("datetime64[s]").astype(kind).astype(int)
    instants = np.arange((first // step + 1) * step, last + 1, step).astype(kind)
    texts = pd.DatetimeIndex(instants.astype("datetime64[s]")).strftime(pattern)
    return list(zip(_plain(instants.astype("datetime64[s]"), False).tolist(), texts, strict=True))
