"""Target encoding and counts for cells of rows, such as a pair of levels or a square on a map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features.target_encoding import (
    FOLDS,
    level_totals,
    out_of_fold_totals,
    shrunk_means,
)

# A cell's mean is shrunk as if it had this many more rows at the overall mean.
_PRIOR_ROWS = 2.0
# The 64-bit golden ratio: an odd multiplier that spreads the bits of what it combines.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def cell_keys(*parts: Ints) -> Ints:
    """One 64-bit hash for each row, from those of its parts."""
    keys = parts[0]
    for part in parts[1:]:
        keys = keys * _MIXER + part
    return keys


def value_hashes(column: pd.Series) -> Ints:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        # Adding 0 turns -0.0 into 0.0, and NaN has many spellings too.
        return pd.util.hash_array(np.nan_to_num(column.to_numpy(float) + 0, nan=np.inf))
    used, positions = np.unique(column.array.codes, return_inverse=True)
    levels = np.append(column.array.categories.to_numpy(object), "")[used]
    return pd.util.hash_array(levels, categorize=False)[positions]


@storable("cell_table")
@dataclass(frozen=True)
class CellTable:
    """Unless asked, it holds only cells with enough rows that they describe no one person."""

    keys: Ints
    # For each key, and last for any other: such as its mean of each target, then its count.
    values: Floats

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)

    def look_up(self, keys: Ints) -> Floats:
        return self.values[self._index.get_indexer(keys)].astype(float)


def cell_table(keys: Ints, values: Floats, kept: Ints) -> CellTable:
    """In the order of the keys, which says nothing of the order of the rows."""
    order = np.argsort(keys[kept])
    table = np.vstack([values[kept][order], np.zeros(values.shape[1])])
    return CellTable(keys[kept][order], table.astype(np.float32))


def fit_cells(
    keys: Ints, targets: Floats, folds: Ints, min_rows: int = MIN_TARGETS
) -> tuple[CellTable, Floats]:
    """The table, and these rows' values from it as if fitted without their own fold."""
    cells, distinct = pd.factorize(keys)
    totals = level_totals(cells, targets)
    others = _encoded(out_of_fold_totals(cells, targets, folds), min_rows)
    others[:, -1] *= FOLDS / (FOLDS - 1)
    return cell_table(distinct, _encoded(totals, min_rows), totals[:, -1] >= min_rows), others


def cell_means(keys: Ints, targets: Floats, folds: Ints, min_rows: int = MIN_TARGETS) -> Floats:
    """Only the cross-fitted mean targets, which is all that a screen needs."""
    return _means(out_of_fold_totals(pd.factorize(keys)[0], targets, folds), min_rows)


def _means(totals: Floats, min_rows: int) -> Floats:
    return shrunk_means(totals, _PRIOR_ROWS) * (totals[:, -1:] >= min_rows)


def _encoded(totals: Floats, min_rows: int) -> Floats:
    counts = totals[:, -1:]
    return np.hstack([_means(totals, min_rows), counts * (counts >= min_rows)])
