"""Made-up rows with their predictions, which show whether other library versions still agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_ROWS
from outfold.core.storage import storable
from outfold.data.schema import ColumnFormat
from outfold.serving.model import Model

_ROWS = 24
# Tolerances, the second as a share of the largest output: room for rounding, and for no more.
_RELATIVE, _ABSOLUTE = 1e-6, 1e-7


@storable("self_test")
@dataclass(frozen=True)
class SelfTest:
    """The rows are drawn from each column's mean, spread or common levels, and are nobody's own."""

    cells: dict[str, tuple]
    expected: Floats

    def agrees(self, model: Model) -> bool:
        found, expected = _outputs(model, self.cells), self.expected.reshape(_ROWS, -1)
        tolerance = _ABSOLUTE * np.abs(expected).max(axis=0)
        return found.shape == expected.shape and np.allclose(found, expected, _RELATIVE, tolerance)


def make_self_test(model: Model, training: pd.DataFrame) -> SelfTest:
    random = np.random.default_rng(0)
    formats, names = model.input_schema.columns | model.schema.columns, model.usable_columns
    cells = {name: _made_up(formats[name], training[name], random) for name in names}
    return SelfTest(cells, _outputs(model, cells))


def typed_rows(model: Model, cells: dict[str, tuple]) -> pd.DataFrame:
    # A column that a table may lack is an ID, which a part takes as a category.
    types = {name: model.schema.types[name] for name in model.columns}
    columns = {name: _typed(values, types.get(name, "category")) for name, values in cells.items()}
    return pd.DataFrame(columns, index=range(_ROWS))


def _made_up(column: ColumnFormat, training: pd.Series, random: np.random.Generator) -> tuple:
    if column.type == "number":
        some = training[:: 1 + len(training) // 10_000]
        spread = some.std() or abs(some.mean())
        values = (some.mean() + spread * random.normal(size=_ROWS)).tolist()
    elif column.type == "datetime":
        values = random.integers(10**9, 2 * 10**9, _ROWS).tolist()
    else:
        counts = training.value_counts()
        common = [level for level in column.levels[:50] if counts.get(level, 0) >= MIN_ROWS]
        values = random.choice([*common, "the new one"], _ROWS).tolist()
    values[random.integers(_ROWS)] = None
    return tuple(values)


def _outputs(model: Model, cells: dict[str, tuple]) -> Floats:
    """Every part predicts every row, whichever part the row would be routed to."""
    features, parts = typed_rows(model, cells), model.predictor.parts.values()
    return np.hstack([each.predict(features) for each in parts or [model.predictor]])


def _typed(values: tuple, kind: str) -> pd.Series:
    if kind == "number":
        return pd.Series(values, dtype=float)
    if kind == "datetime":
        return pd.to_datetime(pd.Series(values, dtype=float), unit="s").dt.as_unit("us")
    text = pd.Series(values, dtype="str")
    return text if kind == "text" else text.astype("category")
