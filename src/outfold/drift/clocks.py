"""Columns that tell the time. They move on with every batch, and that is no drift."""

import re

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.drift.sketch import MISSING, Scale, Sketch, as_numbers, kind_of

_CALENDAR = re.compile(
    r"(.*[\W_])?(year|yr|quarter|month|mnth|week|weekday|date|timestamp|period)"
    r"|t|time|day|hour|season|wave|dow|day.?of.?(week|month|year)"
)


def find_clocks(source: Sketch, batch: pd.DataFrame) -> tuple[str, ...]:
    """The columns that show when the rows were made, dates first."""
    clocks = [
        name
        for (name, ruler), codes in zip(source.rulers.items(), source.codes.T, strict=True)
        if name == source.time
        or (isinstance(ruler, Scale) and _moves_on(name, ruler, codes, as_numbers(batch[name])))
        or (_is_calendar(name) and _comes_in_runs(as_numbers(batch[name])))
    ]
    return tuple(sorted(clocks, key=lambda name: source.rulers[name].kind != "datetime"))


def time_order(column: pd.Series) -> tuple[Ints, float]:
    """The positions from earliest to latest, and the time that they cover."""
    if kind_of(column) in ("category", "text"):
        # Labels such as 2026-Q3 sort into order, but each is only known to last one step.
        steps, labels = pd.factorize(column.astype("string"), sort=True)
        return np.argsort(steps, kind="stable"), float(len(labels))
    times = as_numbers(column)
    moments = np.unique(times[~np.isnan(times)])
    duration = np.ptp(moments) + np.diff(moments).min() if len(moments) > 1 else 0.0
    return np.argsort(times, kind="stable"), float(duration)


def is_sorted(values: Floats) -> bool:
    steps = np.diff(values.astype(float))
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _moves_on(name: str, scale: Scale, codes: Ints, values: Floats) -> bool:
    values = values[~np.isnan(values)]
    if scale.kind == "text" or not len(values) or not len(scale.percentiles):
        return False
    first, last = scale.percentiles[[0, -1]]
    in_order = is_sorted(codes[codes != MISSING])
    if scale.kind == "datetime":
        outside = np.mean(scale.excess(values) > 0) > 0.1
        return bool(in_order or outside or np.ptp(values) < (last - first) / 2)
    if _is_calendar(name):
        return bool(np.median(values) >= last and values.min() >= np.median(scale.percentiles))
    counts_up = len(values) > 2 and np.allclose(np.diff(values), values[1] - values[0])
    # Seconds or milliseconds since 1970, from 2001 to 2096.
    stamps = any(unit <= first and values.max() < 4 * unit for unit in (1e9, 1e12))
    return bool(in_order and is_sorted(values) and (counts_up or stamps))


def _is_calendar(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.strip()).lower()
    return _CALENDAR.fullmatch(words) is not None


def _comes_in_runs(values: Floats) -> bool:
    """Whether the value changes from row to row far less often than it would if shuffled."""
    values = values[~np.isnan(values)]
    if not len(values):
        return False
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return bool(np.count_nonzero(np.diff(values)) <= len(values) * (1 - shares @ shares) / 4)
