"""A quick look at a learnt expectation, which spares Great Expectations most of a large table."""

import numpy as np
import pandas as pd

from outfold.adapters.validation.clauses import Clause
from outfold.adapters.validation.verdicts import check_of


def plainly_met(clause: Clause, column: pd.Series | None) -> bool:
    """True only where Great Expectations would surely agree."""
    bounds = {key: value for key, value in clause["kwargs"].items() if key != "column"}
    kind = clause["type"].removeprefix("expect_column_")
    if check_of(clause) == "expectation" or column is None:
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
