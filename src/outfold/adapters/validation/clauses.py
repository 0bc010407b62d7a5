"""The expectations that are learnt from a training table, in Great Expectations' JSON form."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.settings.reading import ColumnType
from outfold.serving.ranges import MIN_ROWS, moved_out, tail_lengths

Clause = dict[str, Any]

# Halfway, in orders of magnitude, between no change and a change of unit by 100.
UNIT_FACTOR = 10
MAX_LEVELS = 200
# The chance that a fresh batch breaks any one clause about shares, times the number of columns.
_FALSE_ALARMS = 1e-3
_DTYPES = {"datetime": "datetime64", "boolean": "bool"}
_NUMBERS = [
    *("float64", "float32"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)),
]


def sizes(column: pd.Series) -> pd.Series:
    """What a change of unit is told by: the absolute values, with zeros left out."""
    values = column.to_numpy()
    return pd.Series(np.where(values != 0, np.abs(values), np.nan), column.index)


def clause(kind: str, check: str, severity: str, meta: dict[str, Any], **kwargs: Any) -> Clause:
    meta = {"check": check, **meta}
    return {"type": f"expect_{kind}", "kwargs": kwargs, "severity": severity, "meta": meta}


def column_clauses(
    name: str, column: pd.Series, kind: ColumnType, columns: int, is_target: bool
) -> Iterator[Clause]:
    chance = _FALSE_ALARMS / columns
    filled = column.dropna()
    if not is_target:
        yield clause("column_to_exist", "missing_column", "critical", {}, column=name)
    if filled.empty:
        return
    if kind == "number":
        of_type = "column_values_to_be_in_type_list"
        yield clause(of_type, "wrong_type", "critical", {}, column=name, type_list=_NUMBERS)
    elif kind in _DTYPES:
        of_type = "column_values_to_be_of_type"
        yield clause(of_type, "wrong_type", "critical", {}, column=name, type_=_DTYPES[kind])
    if not is_target:
        yield from _gaps(name, len(filled), len(column), chance)
    if kind == "number":
        values = filled.to_numpy()
        yield from _unit(name, np.abs(_thinned(values[values != 0])), chance)
        yield from _range(name, values)
    elif kind == "category":
        yield from _levels(name, filled)


def rows_needed(share: float, bound: float, chance: float) -> int:
    """Rows enough that a share strays as far as `bound` with at most this chance (Chernoff)."""
    divergence = sum(
        b * math.log(b / s) for b, s in ((bound, share), (1 - bound, 1 - share)) if b > 0
    )
    return math.ceil(-math.log(chance) / max(divergence, 1e-9))


def _cautious(count: int, total: int, side: int) -> float:
    """A share, moved by one standard error to one side, since the training rows are a sample."""
    share = (count + 1) / (total + 2)
    return share + side * math.sqrt(share * (1 - share) / (total + 3))


def _gaps(name: str, filled: int, total: int, chance: float) -> Iterator[Clause]:
    share, low = filled / total, _cautious(filled, total, -1)
    noise = 3 * (share - low)
    bounds = [
        ("blank_column", "critical", share / 10),
        ("missing_rate", "warning", low - 0.1 - noise),
    ]
    for check, severity, bound in bounds:
        if bound >= share / 10 and bound < low:
            meta = {
                "usual": round(share, 4),
                "rows_needed": max(5, rows_needed(low, bound, chance)),
            }
            yield clause(
                "column_proportion_of_non_null_values_to_be_between",
                check,
                severity,
                meta,
                column=name,
                min_value=_rounded(bound),
            )


def _unit(name: str, size: Floats, chance: float) -> Iterator[Clause]:
    """The median size, since ranges are wide and a mean follows a single wild value."""
    if len(size) < 5:
        return
    below, median, above = np.quantile(size, [0.4, 0.5, 0.6]).tolist()
    # Two digits, since a quantile is some row's own value.
    low, high = _rounded(below / UNIT_FACTOR, 2), _rounded(above * UNIT_FACTOR, 2)
    beyond = _cautious(int(max((size < low).sum(), (size > high).sum())), len(size), 1)
    if beyond >= 0.5 or not math.isfinite(high):
        return
    meta = {
        "usual": _rounded(median, 2),
        "whole": bool((size == np.floor(size)).all() and size.min() < low),
        "rows_needed": max(5, rows_needed(beyond, 0.5, chance / 2)),
    }
    yield clause(
        "column_median_to_be_between",
        "unit_change",
        "critical",
        meta,
        column=name,
        min_value=low,
        max_value=high,
    )


def _range(name: str, values: Floats) -> Iterator[Clause]:
    """Each side gets room in proportion to its own tail, and more where few rows were seen."""
    least, most = float(values.min()), float(values.max())
    below, above = tail_lengths(least, float(np.median(_thinned(values))), most)
    room = 2 + 100 / len(values)
    low, high = moved_out(least, -room * below), moved_out(most, room * above)
    # Counts, and amounts that stop at zero, do not turn negative.
    if least >= 0 and len(values) >= 100 and (least == 0 or (values == np.floor(values)).all()):
        low = max(low, 0)
    ends = {"min_value": low, "max_value": high}
    if bounds := {key: end for key, end in ends.items() if math.isfinite(end)}:
        between = "column_values_to_be_between"
        yield clause(between, "unusual_value", "warning", {}, column=name, **bounds)


def _levels(name: str, filled: pd.Series) -> Iterator[Clause]:
    counts = filled.value_counts()
    counts = counts[counts > 0]
    # The share of levels seen once estimates the share of new rows with a new level (Good-Turing).
    once = int((counts == 1).sum())
    allowed = 3 * (once + 1) / len(filled) + 0.01 * bool(once)
    # A rare level may be someone's name, so it is allowed for without being listed.
    rare = counts < MIN_ROWS
    allowed += counts[rare].sum() / len(filled)
    if len(counts) <= MAX_LEVELS and allowed < 0.5:
        yield clause(
            "column_values_to_be_in_set",
            "unusual_level",
            "warning",
            {"unlisted_levels": int(rare.sum())},
            column=name,
            value_set=sorted(counts.index[~rare]),
            mostly=math.floor(1000 * (1 - allowed)) / 1000,
        )


def _thinned(values: Floats) -> Floats:
    """Enough of a long column for its quantiles."""
    return values if len(values) <= 10**5 else np.random.default_rng(0).choice(values, 10**5)


def _rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
