"""Learn a contract from a training table, as a suite that plain Great Expectations can run too."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.validation.suites import (
    AFTER_PARSING,
    Expectation,
    Suite,
    code_of,
    without_values,
)
from outfold.analysis.validation.views import as_loaded
from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_ROWS, moved_out, tail_lengths
from outfold.core.settings.data import ColumnType
from outfold.data.batch_conversion import LARGE_CELLS
from outfold.data.names import UNNAMED
from outfold.data.table import Table

# Halfway, in orders of magnitude, between no change and a change of unit by 100.
_UNIT_FACTOR = 10
# A longer list of levels is too long to read or edit in contract.json.
_MAX_LEVELS = 200
# No share or median is judged on fewer values, nor is a unit learnt from fewer.
_MIN_VALUES = 5
# Enough of a long column for its quantiles.
_QUANTILE_ROWS = 100_000
# The chance that a fresh batch breaks one expectation about shares, times the number of columns.
_FALSE_ALARMS = 1e-3
# The faults that make a model's predictions wrong. Any other only warns.
_CRITICAL = ("missing_column", "wrong_type", "blank_column", "unit_change")
_DTYPES = {"datetime": "datetime64", "boolean": "bool"}
_NUMBERS = [
    *("float64", "float32"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8)),
]


def learn_contract(
    table: Table, target_name: str | None = None, dropped: Collection[str] = ()
) -> Suite:
    """A suite that fresh rows of the same population meet. The target need not be in them.

    An expectation that holds only once Outfold has parsed the cells, such as the range of
    "$1,200", goes into the suite's `meta`, where Great Expectations ignores it.
    """
    types = table.schema.types
    loaded = as_loaded(table) if table.given and table.frame.size <= LARGE_CELLS else None
    # Of columns whose names differ only in case, Great Expectations always takes the first.
    names = Counter(name.casefold() for name in types)
    chance = _FALSE_ALARMS / len(types)
    plain: list[Expectation] = []
    parsed: list[Expectation] = []
    for name, column in table.frame.items():
        is_named = names[name.casefold()] == 1 and not name.startswith(UNNAMED)
        unchanged = _is_unchanged(table, name, loaded)
        for each in _learn_column(name, column, types[name], chance, name == target_name):
            is_plain = is_named and (code_of(each) == "missing_column" or unchanged)
            if code_of(each) == "unit_change":
                # Its median is that of the absolute values, with zeros left out.
                is_plain = is_plain and not (column <= 0).any()
            elif code_of(each) == "wrong_type" and types[name] == "boolean":
                is_plain = is_plain and loaded is not None and loaded[name].dtype == bool
            (plain if is_plain else parsed).append(each)
    meta = {"rows": len(table), "columns": list(types), "dropped": list(dropped)}
    suite = {"name": "contract", "expectations": plain, "meta": meta | {AFTER_PARSING: parsed}}
    return without_values(suite, dropped)


def _is_unchanged(table: Table, name: str, loaded: pd.DataFrame | None) -> bool:
    """Whether pandas alone reads the column as Outfold did."""
    column, form = table.frame[name], table.schema.columns[name]
    if loaded is None:
        # A large table is not read twice, so only what reading noted can tell.
        reworded = any(note.column == name for note in table.notes)
        return form.type == "number" and not (reworded or form.unit or form.decimal == ",")
    given = loaded[name]
    if not np.array_equal(given.isna(), column.isna()):
        return False
    if form.type == "number":
        return given.dtype.kind in "fiu" and np.allclose(given, column, 1e-12, 0, equal_nan=True)
    if form.type == "datetime":
        return bool(given.dtype.kind == "M" and isinstance(given.dtype, np.dtype))
    return form.type != "category" or given.dropna().tolist() == column.dropna().tolist()


def _expect(kind: str, code: str, meta: dict[str, Any], **kwargs: Any) -> Expectation:
    severity, meta = "critical" if code in _CRITICAL else "warning", {"check": code, **meta}
    return {"type": f"expect_{kind}", "kwargs": kwargs, "severity": severity, "meta": meta}


def _learn_column(
    name: str, column: pd.Series, kind: ColumnType, chance: float, is_target: bool
) -> Iterator[Expectation]:
    filled = column.dropna()
    if not is_target:
        yield _expect("column_to_exist", "missing_column", {}, column=name)
    if filled.empty:
        return
    if kind == "number":
        of_type = "column_values_to_be_in_type_list"
        yield _expect(of_type, "wrong_type", {}, column=name, type_list=_NUMBERS)
    elif kind in _DTYPES:
        of_type = "column_values_to_be_of_type"
        yield _expect(of_type, "wrong_type", {}, column=name, type_=_DTYPES[kind])
    if not is_target:
        yield from _completeness(name, len(filled), len(column), chance)
    if kind == "number":
        values = filled.to_numpy()
        yield from _unit(name, np.abs(_subsample(values[values != 0])), chance)
        yield from _range(name, values)
    elif kind == "category":
        yield from _levels(name, filled)


def _rows_needed(share: float, bound: float, chance: float) -> int:
    """Rows enough that a share deviates as far as `bound` with at most this chance (Chernoff)."""
    divergence = sum(
        b * math.log(b / s) for b, s in ((bound, share), (1 - bound, 1 - share)) if b > 0
    )
    return max(_MIN_VALUES, math.ceil(-math.log(chance) / max(divergence, 1e-9)))


def _share_bound(count: int, total: int, side: int) -> float:
    """A share, moved by one standard error to one side, since the training rows are a sample."""
    share = (count + 1) / (total + 2)
    return share + side * math.sqrt(share * (1 - share) / (total + 3))


def _completeness(name: str, filled: int, total: int, chance: float) -> Iterator[Expectation]:
    """A column is blank at a tenth of its usual share of values, and warns at ten points less."""
    share, low = filled / total, _share_bound(filled, total, -1)
    noise = 3 * (share - low)
    for code, bound in (("blank_column", share / 10), ("missing_rate", low - 0.1 - noise)):
        if bound >= share / 10 and bound < low:
            meta = {"usual": round(share, 4), "rows_needed": _rows_needed(low, bound, chance)}
            kind = "column_proportion_of_non_null_values_to_be_between"
            yield _expect(kind, code, meta, column=name, min_value=_rounded(bound))


def _unit(name: str, size: Floats, chance: float) -> Iterator[Expectation]:
    """Bounds on the median absolute value: a range is wide, and a mean follows one outlier."""
    if len(size) < _MIN_VALUES:
        return
    below, median, above = np.quantile(size, [0.4, 0.5, 0.6]).tolist()
    # Two digits, since a quantile is some row's own value.
    low, high = _rounded(below / _UNIT_FACTOR, 2), _rounded(above * _UNIT_FACTOR, 2)
    beyond = _share_bound(int(max((size < low).sum(), (size > high).sum())), len(size), 1)
    if beyond >= 0.5 or not math.isfinite(high):
        return
    meta = {
        "usual": _rounded(median, 2),
        "whole": bool((size == np.floor(size)).all() and size.min() < low),
        "rows_needed": _rows_needed(beyond, 0.5, chance / 2),
    }
    kind = "column_median_to_be_between"
    yield _expect(kind, "unit_change", meta, column=name, min_value=low, max_value=high)


def _range(name: str, values: Floats) -> Iterator[Expectation]:
    """Each side gets room in proportion to its own tail, and more where few rows were seen."""
    least, most = float(values.min()), float(values.max())
    below, above = tail_lengths(least, float(np.median(_subsample(values))), most)
    room = 2 + 100 / len(values)
    low, high = moved_out(least, -room * below), moved_out(most, room * above)
    # Counts, and amounts that stop at zero, do not turn negative.
    if least >= 0 and len(values) >= 100 and (least == 0 or (values == np.floor(values)).all()):
        low = max(low, 0)
    ends = {"min_value": low, "max_value": high}
    if bounds := {key: end for key, end in ends.items() if math.isfinite(end)}:
        between = "column_values_to_be_between"
        yield _expect(between, "unusual_value", {}, column=name, **bounds)


def _levels(name: str, filled: pd.Series) -> Iterator[Expectation]:
    counts = filled.value_counts()
    counts = counts[counts > 0]
    # The share of levels seen once estimates the share of new rows with a new level (Good-Turing).
    once = int((counts == 1).sum())
    allowed = 3 * (once + 1) / len(filled) + 0.01 * bool(once)
    # A rare level may be someone's name, so it is allowed for without being listed.
    rare = counts < MIN_ROWS
    allowed += counts[rare].sum() / len(filled)
    if len(counts) <= _MAX_LEVELS and allowed < 0.5:
        kwargs = {"column": name, "value_set": sorted(counts.index[~rare])}
        meta, mostly = {"unlisted_levels": int(rare.sum())}, math.floor(1000 * (1 - allowed)) / 1000
        yield _expect("column_values_to_be_in_set", "unusual_level", meta, **kwargs, mostly=mostly)


def _subsample(values: Floats) -> Floats:
    if len(values) <= _QUANTILE_ROWS:
        return values
    return np.random.default_rng(0).choice(values, _QUANTILE_ROWS)


def _rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
