"""One made-up row, written as a caller would write it. It tells no more than the self-test does."""

import math
from typing import Any

import numpy as np

from outfold.data.columns.durations import DURATION
from outfold.data.columns.numbers import needs_unit
from outfold.data.schema import ColumnFormat
from outfold.serving.model import Model
from outfold.serving.ranges import TrainingRange
from outfold.serving.self_test import SelfTest

# In days since 1970, for a column whose range the model does not know: 2024-01-15.
_ANY_DAY = 19_737
_TIME_OF_DAY = {"local": "T12:00:00", "utc": "T12:00:00Z"}


def example_row(model: Model, self_test: SelfTest) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, column in model.input_schema.columns.items():
        cells = [cell for cell in self_test.cells.get(name, ()) if cell is not None]
        limits = model.predictor.ranges.get(name)
        if column.type == "datetime" or (name == model.related.as_of and model.related.is_dated):
            day = np.datetime64(int(limits.last) if limits else _ANY_DAY, "D")
            row[name] = f"{day}{_TIME_OF_DAY.get(column.clock or '', '')}"
        elif column.type == "number":
            row[name] = _with_unit(_round_mean(cells, limits), column)
        else:
            # The self-test holds only levels that many rows share.
            common = (level for level in column.levels if level in cells)
            row[name] = next(common, "some text" if column.type == "text" else "1")
    return row


def _round_mean(cells: list[float], limits: TrainingRange | None) -> float:
    """Rounded to the first digit of the spread, and kept within the training range."""
    values = np.array([cell for cell in cells if math.isfinite(cell)] or [1.0])
    mean = round(float(values.mean()), -math.floor(math.log10(values.std() or 1)))
    value = float(min(max(mean, limits.first), limits.last) if limits else mean)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _with_unit(value: float, column: ColumnFormat) -> float | str:
    if column.unit == DURATION:
        return f"PT{abs(round(value))}S"
    if column.unit == "%" or needs_unit(column.unit, column):
        # Three decimals could be taken for thousands.
        return f"{round(value, 2)} {column.unit}"
    return value
