"""Row digests: recognising a row by its values, whatever file it comes in."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from outfold.core.arrays import Ints
from outfold.core.storage import storable
from outfold.data.table import Table

Mask = NDArray[np.bool_]

# Where more rows than this repeat another, equal values no longer mean the same row.
MAX_REPEATS = 0.05


@storable("row_set")
@dataclass(frozen=True)
class RowSet:
    """Rows as 64-bit digests of their values in some columns."""

    columns: tuple[str, ...]
    digests: Ints
    counts: Ints

    @classmethod
    def of(cls, table: Table, target: str, columns: Iterable[str]) -> Self:
        """Of the labelled rows."""
        labelled = table.frame[target].notna().to_numpy()
        features = [name for name in table.frame if name != target]
        return cls.by(lambda names: row_digests(table.frame, names)[labelled], columns, features)

    @classmethod
    def by(cls, digests_in: Callable[[tuple[str, ...]], Ints], *choices: Iterable[str]) -> Self:
        """By the first choice of columns that tells the rows apart, and otherwise by the last."""
        for names in map(tuple, choices):
            digests, counts = np.unique(digests_in(names), return_counts=True)
            if len(digests) >= (1 - MAX_REPEATS) * counts.sum():
                break
        return cls(names, digests, counts.astype(np.uint32))

    def holds(self, digests: Ints) -> Mask:
        """Of rows that are alike in `columns`, only as many as were counted: the earliest ones."""
        counts = np.append(self.counts, 0)[pd.Index(self.digests).get_indexer(digests)]
        return pd.Series(digests).groupby(digests, sort=False).cumcount().to_numpy() < counts


def row_digests(frame: pd.DataFrame, columns: Iterable[str]) -> Ints:
    digests = np.zeros(len(frame), dtype=np.uint64)
    for name in sorted(columns):
        digests *= np.uint64(1_000_003)
        if name in frame:  # an absent column counts as a blank one
            digests += _column_digests(frame[name])
    return digests


def cell_digests(table: Table, without: str | None = None) -> Ints:
    """Of each row's cells as they were given, so the same whichever model read them."""
    given = {name: table.raw(name) for name in table.frame if name != without}
    return row_digests(pd.DataFrame(given, copy=False), given)


def content_digest(table: Table, without: str | None = None) -> str:
    digest = hashlib.sha256(repr(sorted(set(table.frame) - {without})).encode())
    digest.update(np.sort(cell_digests(table, without)).tobytes())
    return digest.hexdigest()


def take_rows(table: Table, positions: Ints) -> Table:
    frame = table.frame.take(positions).reset_index(drop=True)
    given = {name: cells.take(positions) for name, cells in table.given.items()}
    return replace(table, frame=frame, given=given, notes=())


def _column_digests(column: pd.Series) -> Ints:
    if pd.api.types.is_datetime64_any_dtype(column):
        values = pd.util.hash_array(column.dt.as_unit("us").array.asi8)
    elif pd.api.types.is_float_dtype(column):
        # Ten digits or so, since a trip through a text file or a spreadsheet may alter the last.
        numbers = column.to_numpy(dtype=float, na_value=np.nan) + 0.0
        fractions, powers = np.frexp(numbers)
        rounded = np.ldexp(np.rint(fractions * 2**32), powers - 32)
        values = pd.util.hash_array(np.where(numbers == np.rint(numbers), numbers, rounded))
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        values = pd.util.hash_array(column.to_numpy(dtype=np.int64))
    else:
        codes, levels = pd.factorize(column if column.dtype != object else column.astype("str"))
        texts = np.append(levels.astype(str).to_numpy(dtype=object), "")
        values = pd.util.hash_array(texts, categorize=False)[codes]
    return values * column.notna().to_numpy()
