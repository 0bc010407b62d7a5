"""The training range of each number and date, and what becomes of values far outside it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_ROWS, moved_out, round_step, tail_lengths
from outfold.core.storage import storable

# How many times its own length a tail may grow. An error of unit is at least ten times more.
_ROOM = 3
# A long tail gets up to this many times more room, since its next extreme is far larger.
_MAX_STRETCH = 10
# Years, months and counts move on by some steps, however few the training rows showed.
_MIN_STEPS = 12
# A model is in use for years after its last training date.
_MIN_DAYS = 5 * 365
# Common codes for a missing value. In a column of large amounts they are not far from zero.
_MISSING_CODES = (-99, -999, -9_999, -99_999, -999_999)
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")


@storable("training_range")
@dataclass(frozen=True)
class TrainingRange:
    """Dates count in days since 1970. Every end is rounded, so that it is nobody's own value."""

    # Values beyond these are far outside. No training value is.
    low: float
    high: float
    # The fifth value from each end. A value far outside is scored as the nearer of these.
    first: float
    last: float
    never_negative: bool

    def far(self, values: Floats) -> Ints:
        beyond = (values < self.low) | (values > self.high)
        suspect = self.never_negative and (values < 0).any()
        return beyond | np.isin(values, _MISSING_CODES) if suspect else beyond


Ranges = Mapping[str, TrainingRange]


def training_ranges(features: pd.DataFrame) -> dict[str, TrainingRange]:
    return {
        name: _range_of(_numbers(column.dropna()), column.dtype.kind == "M")
        for name, column in features.items()
        if column.dtype.kind in "fM" and column.count()
    }


def order_preserving(ranges: Ranges, names: Collection[str]) -> dict[str, TrainingRange]:
    """In these columns a far value is moved only as far as the limit, so it passes no other."""
    kept = dict(ranges)
    for name in kept.keys() & names:
        # Zero as the limit also takes in the codes for a missing value.
        low = max(kept[name].low, 0) if kept[name].never_negative else kept[name].low
        kept[name] = replace(kept[name], low=low, first=low, last=kept[name].high)
    return kept


def far_rows(ranges: Ranges, frame: pd.DataFrame) -> dict[str, Ints]:
    """For each column that has values far outside its range, their positions."""
    found = (
        (name, np.flatnonzero(ranges[name].far(_numbers(column))))
        for name, column in frame.items()
        if name in ranges and column.dtype.kind in "fM"
    )
    return {name: rows for name, rows in found if len(rows)}


def limited(ranges: Ranges, frame: pd.DataFrame) -> pd.DataFrame:
    """With each value that is far outside moved to the nearer end of the training range."""
    frame = frame.copy(deep=False)
    for name, rows in far_rows(ranges, frame).items():
        ends = _numbers(frame[name])[rows].clip(ranges[name].first, ranges[name].last)
        values = frame[name].to_numpy(copy=True)
        values[rows] = _EPOCH + ends.astype(np.int64) * _DAY if values.dtype.kind == "M" else ends
        frame[name] = values
    return frame


def widened(ranges: Ranges, frame: pd.DataFrame) -> dict[str, TrainingRange]:
    """After learning from a batch. A few extreme values in it leave a range as it was."""
    moved = [name for name, rows in far_rows(ranges, frame).items() if len(rows) >= MIN_ROWS]
    wider = dict(ranges)
    for name, new in training_ranges(frame[moved]).items():
        old = ranges[name]
        wider[name] = TrainingRange(
            min(old.low, new.low),
            max(old.high, new.high),
            min(old.first, new.first),
            max(old.last, new.last),
            old.never_negative and new.never_negative,
        )
    return wider


def _range_of(values: Floats, is_date: bool) -> TrainingRange:
    values = np.sort(values)
    count, inner = len(values), min(MIN_ROWS - 1, len(values) // 2)
    least, first, lower, middle, upper, last, most = values[
        [0, inner, count // 10, count // 2, -1 - count // 10, -1 - inner, -1]
    ].tolist()
    least_room = _MIN_DAYS if is_date else _MIN_STEPS * bool((values == np.floor(values)).all())

    def room(tail: float, body: float) -> float:
        stretch = min(math.sqrt(tail / body), _MAX_STRETCH) if body > 0 else 1
        return max((_ROOM + 100 / count) * stretch * tail, least_room)

    below, above = tail_lengths(least, middle, most)
    step = round_step(sum(tail_lengths(first / 20, middle / 20, last / 20)))
    first, last = sorted(float(f"{round(end / step) * step:.15g}") for end in (first, last))
    low = moved_out(least, -room(below, middle - lower))
    high = moved_out(most, room(above, upper - middle))
    return TrainingRange(low, high, first, last, least >= 0 and not is_date)


def _numbers(column: pd.Series) -> Floats:
    values = column.to_numpy()
    return (values.astype(_EPOCH.dtype) - _EPOCH) / _DAY if values.dtype.kind == "M" else values
