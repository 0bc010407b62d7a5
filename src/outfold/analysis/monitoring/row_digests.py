"""Row digests: recognising a row by its values, whatever file it comes in."""

import hashlib
from collections.abc import Iterable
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
_MAX_REPEATS = 0.05


@storable("row_set")
@dataclass(frozen=True)
class RowSet:
    """Rows as 64-bit digests of their values in some columns."""

    columns: tuple[str, ...]
    digests: Ints
    counts: Ints

    @classmethod
    def of(cls, table: Table, target: str, columns: Iterable[str]) -> Self:
        """The labelled rows, by these columns if they tell rows apart, and otherwise by all."""
        labelled = table.frame[target].notna().to_numpy()
        for names in (tuple(columns), tuple(name for name in table.frame if name != target)):
            every = row_digests(table.frame, names)[labelled]
            digests, counts = np.unique(every, return_counts=True)
            if len(digests) >= (1 - _MAX_REPEATS) * len(every):
                break
        return cls(names, digests, counts.astype(np.uint32))

    def holds(self, frame: pd.DataFrame) -> Mask:
        """Of rows that are alike, only as many as were counted: the earliest ones."""
        digests = row_digests(frame, self.columns)
        counts = np.append(self.counts, 0)[pd.Index(self.digests).get_indexer(digests)]
        return pd.Series(digests).groupby(digests, sort=False).cumcount().to_numpy() < counts


def row_digests(frame: pd.DataFrame, columns: Iterable[str]) -> Ints:
    digests = np.zeros(len(frame), dtype=np.uint64)
    for name in sorted(columns):
        digests *= np.uint64(1_000_003)
        if name in frame:  # an absent column counts as a blank one
            digests += _cell_digests(frame[name])
    return digests


def copies_in(earlier: Ints, batch: Ints) -> Ints:
    """For each row of the batch, its position among the earlier rows, or -1."""
    at = earlier.tobytes().rfind(batch.tobytes())
    if at >= 0 and at % earlier.itemsize == 0:
        return at // earlier.itemsize + np.arange(len(batch))
    repeated = pd.Index(earlier).duplicated(keep="last")
    if repeated.mean() > _MAX_REPEATS:
        return np.full(len(batch), -1)
    found = pd.Index(earlier[~repeated]).get_indexer(batch)
    return np.append(np.flatnonzero(~repeated), -1)[found]


def content_digest(table: Table, without: str | None = None) -> str:
    """Of the cells as they were given, so that it is the same whichever model read them."""
    given = {name: table.raw(name) for name in table.frame if name != without}
    cells = pd.DataFrame(given, copy=False)
    digest = hashlib.sha256(repr(sorted(cells)).encode())
    digest.update(np.sort(row_digests(cells, cells.columns)).tobytes())
    return digest.hexdigest()


def take_rows(table: Table, positions: Ints) -> Table:
    frame = table.frame.take(positions).reset_index(drop=True)
    given = {name: cells.take(positions) for name, cells in table.given.items()}
    return replace(table, frame=frame, given=given, notes=())


def _cell_digests(column: pd.Series) -> Ints:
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
