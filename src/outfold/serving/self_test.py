"""Made-up rows with their predictions, which show whether other library versions still agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.data.schema import ColumnFormat
from outfold.serving.model import Model
from outfold.serving.ranges import MIN_ROWS

_ROWS = 24


@storable("self_test")
@dataclass(frozen=True)
class SelfTest:
    """The rows are drawn from each column's mean, spread or common levels, and are nobody's own."""

    cells: dict[str, tuple]
    expected: Floats

    def agrees(self, model: Model) -> bool:
        found = _outputs(model, self.cells)
        if model.same_period:  # an older canary has no columns for that part
            found = found[:, : self.expected.shape[1]]
        scale = np.abs(self.expected).max(axis=0)
        return found.shape == self.expected.shape and np.allclose(
            found, self.expected, 1e-6, 1e-7 * scale
        )


def make_self_test(model: Model, training: pd.DataFrame) -> SelfTest:
    random = np.random.default_rng(0)
    cells = {
        name: _made_up(model.schema.columns[name], training[name], random) for name in model.columns
    }
    return SelfTest(cells, _outputs(model, cells))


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
    columns = {
        name: _typed(values, model.schema.columns[name].type) for name, values in cells.items()
    }
    features = pd.DataFrame(columns, index=range(_ROWS))
    if model.target is None:
        return np.asarray(model.predictor.assign(features), float)
    parts = [*model.by_prefix.values(), *([model.same_period[1]] if model.same_period else [])]
    return np.hstack([part.predictor.predict(features) for part in parts])


def _typed(values: tuple, kind: str) -> pd.Series:
    if kind == "number":
        return pd.Series(values, dtype=float)
    if kind == "datetime":
        return pd.to_datetime(pd.Series(values, dtype=float), unit="s").dt.as_unit("us")
    text = pd.Series(values, dtype="str")
    return text if kind == "text" else text.astype("category")
