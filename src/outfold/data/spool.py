"""Typed batches kept in a scratch file, to be read again a column or a few rows at a time.

So a source is read only once, and cannot change between two passes over it.
"""

import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.core.arrays import Ints
from outfold.data.schema import Schema
from outfold.data.stacking import filled_columns, stacked
from outfold.data.table import Table


@dataclass(frozen=True)
class _Stored:
    name: str
    source: str
    rows: range
    # Where in the file each typed column is, and each column's cells as given, with their type.
    columns: dict[str, int]
    cells: dict[str, tuple[int, pa.DataType]]
    filled: frozenset[str]


class Spool:
    """Positions count the rows of all its batches, and must be given in ascending order."""

    def __init__(self, file: IO[bytes], batches: tuple[_Stored, ...] = ()) -> None:
        self._file, self._batches = file, batches

    def __len__(self) -> int:
        return self._batches[-1].rows.stop if self._batches else 0

    def followed_by(self, table: Table) -> "Spool":
        formats = table.schema.columns
        columns = {name: self._write((formats[name], table.frame[name])) for name in table.frame}
        # Unless it is copied, a slice is pickled with the whole of its parent.
        cells = {
            name: (self._write([pa.concat_arrays([chunk]) for chunk in each.chunks]), each.type)
            for name, each in table.given.items()
        }
        rows, filled = range(len(self), len(self) + len(table)), filled_columns(table.frame)
        stored = _Stored(table.name, table.source, rows, columns, cells, frozenset(filled))
        return Spool(self._file, (*self._batches, stored))

    def batches(self, names: Iterable[str], cells: bool = False) -> Iterator[tuple[range, Table]]:
        """Each batch's positions, and those of these columns that it has."""
        names = list(names)
        for batch in self._batches:
            read = {n: self._read(batch.columns[n]) for n in names if n in batch.columns}
            columns = {name: column for name, (_, column) in read.items()}
            frame = pd.DataFrame(columns, pd.RangeIndex(len(batch.rows)), copy=False)
            schema = Schema({name: form for name, (form, _) in read.items()})
            table = Table(frame, schema, batch.name, batch.source)
            if cells:
                given = {name: self._cells(batch, name) for name in names if name in batch.cells}
                table = replace(table, given=given)
            yield batch.rows, table

    def column(self, name: str, positions: Ints) -> pd.Series:
        """It has the type and the levels of the whole column, whichever rows are taken."""
        parts = [
            table.frame[name].take(within(rows, positions))
            if name in table.frame
            else pd.Series(np.nan, pd.RangeIndex(len(within(rows, positions))))
            for rows, table in self.batches([name])
        ]
        return stacked(parts, [name in batch.filled for batch in self._batches]).rename(name)

    def cells(self, names: Iterable[str], positions: Ints) -> dict[str, pa.ChunkedArray]:
        """As they were given, for the columns that every batch has in one type."""
        found = {}
        for name in names:
            kinds = {batch.cells.get(name, (0, None))[1] for batch in self._batches}
            if len(kinds) == 1 and None not in kinds:
                parts = (
                    self._cells(b, name).take(within(b.rows, positions)) for b in self._batches
                )
                found[name] = pa.chunked_array([c for p in parts for c in p.chunks], kinds.pop())
        return found

    def _cells(self, batch: _Stored, name: str) -> pa.ChunkedArray:
        offset, kind = batch.cells[name]
        return pa.chunked_array(self._read(offset), kind)

    def _write(self, value: object) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return offset

    def _read(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)


def within(rows: range, positions: Ints) -> Ints:
    """Those of the ascending positions that are in a batch, counted from its start."""
    first, last = np.searchsorted(positions, [rows.start, rows.stop])
    return positions[first:last] - rows.start
