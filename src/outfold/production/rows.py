"""Knowing a row again by its values, whatever file it comes in."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from outfold.arrays import Ints
from outfold.storage import storable
from outfold.tables.table import Table

Mask = NDArray[np.bool_]

# Where more rows than this repeat another, equal values no longer mean the same row.
_MOST_REPEATS = 0.05


@storable
@dataclass(frozen=True)
class RowSet:
    """Rows as 64-bit digests of their values in some columns."""

    columns: tuple[str, ...]
    digests: Ints
    counts: Ints

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Iterable[str]) -> Self:
        columns = tuple(columns)
        digests, counts = np.unique(row_digests(frame, columns), return_counts=True)
        return cls(columns, digests, counts.astype(np.uint32))

    def holds(self, frame: pd.DataFrame) -> Mask:
        """Of rows that are alike, only as many as were counted: the earliest ones."""
        digests = row_digests(frame, self.columns)
        counts = np.append(self.counts, 0)[pd.Index(self.digests).get_indexer(digests)]
        return _turns(digests) < counts


def row_digests(frame: pd.DataFrame, columns: Iterable[str]) -> Ints:
    digests = np.zeros(len(frame), dtype=np.uint64)
    for name in sorted(columns):
        digests = digests * np.uint64(1_000_003) + _cell_digests(frame[name])
    return digests


def copies_in(earlier: Ints, batch: Ints) -> Ints:
    """For each row of the batch, its position among the earlier rows, or -1."""
    at = earlier.tobytes().rfind(batch.tobytes())
    if at >= 0 and at % earlier.itemsize == 0:
        return at // earlier.itemsize + np.arange(len(batch))
    repeated = pd.Index(earlier).duplicated(keep="last")
    if repeated.mean() > _MOST_REPEATS:
        return np.full(len(batch), -1)
    found = pd.Index(earlier[~repeated]).get_indexer(batch)
    return np.append(np.flatnonzero(~repeated), -1)[found]


def content_digest(table: Table) -> str:
    """Of the cells as they were given, so that it is the same whichever model read them."""
    cells = pd.DataFrame({name: table.raw(name) for name in table.frame}, copy=False)
    digest = hashlib.sha256(repr(sorted(cells)).encode())
    digest.update(np.sort(row_digests(cells, cells.columns)).tobytes())
    return digest.hexdigest()


def _cell_digests(column: pd.Series) -> Ints:
    if pd.api.types.is_datetime64_any_dtype(column):
        values = pd.util.hash_array(column.dt.as_unit("us").array.asi8)
    elif pd.api.types.is_float_dtype(column):
        # Ten digits or so, since a trip through a text file or a spreadsheet may alter the last.
        numbers = column.to_numpy(dtype=float, na_value=np.nan) + 0.0
        fractions, powers = np.frexp(numbers)
        rounded = np.ldexp(np.rint(fractions * 2**32), powers - 32)
        values = pd.util.hash_array(np.where(numbers == np.rint(numbers), numbers, rounded))
    else:
        codes, levels = pd.factorize(column if column.dtype != object else column.astype("str"))
        texts = np.append(levels.astype(str).to_numpy(dtype=object), "")
        values = pd.util.hash_array(texts, categorize=False)[codes]
    return values * column.notna().to_numpy()


def _turns(digests: Ints) -> Ints:
    """How many rows with the same digest come before each."""
    return pd.Series(digests).groupby(digests, sort=False).cumcount().to_numpy()
