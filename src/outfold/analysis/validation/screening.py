"""Which expectations apply to a table, and which of those Great Expectations has to run."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from outfold.analysis.validation.suites import (
    Expectation,
    Suite,
    code_of,
    column_of,
    expectations_of,
    meta_of,
)
from outfold.data.table import Table

# Great Expectations takes some milliseconds for each expectation, and copies columns. Beyond
# these, it is given only the learnt expectations that NumPy does not show to be met.
_MAX_EXPECTATIONS = 200
_MAX_CELLS = 5_000_000
_TYPE_OF_CODE = {"unit_change": "number", "unusual_value": "number", "unusual_level": "category"}


def applicable(
    suite: Suite, table: Table, used: Collection[str]
) -> tuple[list[Expectation], list[Expectation]]:
    """The expectations to evaluate, and those that are skipped for lack of rows."""
    every = expectations_of(suite)
    # The target is the one column that need not be present.
    unused = {column_of(each) for each in every if code_of(each) == "missing_column"} - set(used)
    evaluated: list[Expectation] = []
    skipped: list[Expectation] = []
    for each in every:
        # New values do not matter in a column that the model never reads, such as a row number.
        idle = code_of(each) in ("unusual_value", "unusual_level") and column_of(each) in unused
        if _applies(each, table) and not idle:
            (evaluated if _has_enough_rows(each, table) else skipped).append(each)
    return evaluated, skipped


def in_doubt(expectations: list[Expectation], table: Table) -> list[Expectation]:
    if len(expectations) <= _MAX_EXPECTATIONS and table.frame.size <= _MAX_CELLS:
        return expectations
    return [each for each in expectations if not _surely_met(each, tested_column(each, table))]


def tested_column(expectation: Expectation, table: Table) -> pd.Series | None:
    """The column as a learnt expectation sees it. One that has lost its type is text."""
    name = column_of(expectation)
    if name is None or name not in table.frame:
        return None
    column = table.frame[name]
    if name in table.faults:
        return column.astype("str")
    if code_of(expectation) == "unit_change":
        return column.abs().where(column != 0)
    if code_of(expectation) == "wrong_type" and table.schema.types[name] == "boolean":
        return column.cat.codes > 0
    unlisted = meta_of(expectation).get("unlisted_levels")
    listed = expectation["kwargs"].get("value_set")
    if isinstance(unlisted, int) and unlisted > 0 and listed:
        # The schema knows the rare levels, which come last in it. They are not new.
        rare = table.schema.columns[name].levels[-unlisted:]
        return column.astype("str").mask(column.isin(rare), listed[0])
    return column


def _applies(expectation: Expectation, table: Table) -> bool:
    """A column that is absent, or has lost its type, is reported once for that alone."""
    code, name = code_of(expectation), column_of(expectation)
    if code in ("expectation", "missing_column"):
        return True
    if name not in table.schema.columns:
        return False
    if code == "wrong_type":
        return bool(name in table.faults or table.frame[name].notna().any())
    wanted = _TYPE_OF_CODE.get(code)
    return name not in table.faults and wanted in (None, table.schema.columns[name].type)


def _has_enough_rows(expectation: Expectation, table: Table) -> bool:
    needed = meta_of(expectation).get("rows_needed")
    if not isinstance(needed, int | float):
        return True
    if code_of(expectation) != "unit_change":
        return len(table) >= needed
    values = table.frame[column_of(expectation)].to_numpy()
    return bool(np.count_nonzero((values > 0) | (values < 0)) >= needed)


def _surely_met(expectation: Expectation, column: pd.Series | None) -> bool:
    """True only where Great Expectations would surely agree."""
    bounds = {key: value for key, value in expectation["kwargs"].items() if key != "column"}
    kind = expectation["type"].removeprefix("expect_column_")
    if code_of(expectation) == "expectation" or column is None:
        return False
    if kind == "to_exist":
        return not bounds
    if kind in ("values_to_be_of_type", "values_to_be_in_type_list") and len(bounds) == 1:
        return column.dtype.type.__name__ in bounds.get("type_list", [bounds.get("type_")])
    if kind == "values_to_be_in_set" and bounds.keys() == {"value_set", "mostly"}:
        return set(column.dropna().unique()) <= set(bounds["value_set"])
    low, high = bounds.pop("min_value", -np.inf), bounds.pop("max_value", np.inf)
    if bounds or not all(isinstance(end, int | float) for end in (low, high)):
        return False
    if kind == "proportion_of_non_null_values_to_be_between":
        return bool(low <= column.count() / len(column) <= high)
    if column.dtype != float:
        return False
    values = column.to_numpy()
    outside = np.count_nonzero((values < low) | (values > high))
    if kind == "median_to_be_between":
        return bool(2 * outside < column.count())
    return kind == "values_to_be_between" and not outside
