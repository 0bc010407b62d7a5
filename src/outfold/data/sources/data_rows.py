"""The rows below a header, without the non-data rows: empty ones, headers, totals and notes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.core.errors import InputError, listing
from outfold.data.columns.cells import among, is_text, mask, texts_of
from outfold.data.notes import Note
from outfold.data.sources.batch import Request
from outfold.data.sources.footer import MAX_FOOTER_ROWS, RECENT_ROWS, Footer
from outfold.data.sources.layout import Layout

# Reads the rows from the start, in pieces of any size, and adds to a list what it skips.
Read = Callable[[list[Note]], Iterator[pa.Table]]

# Files that were joined end to end each bring their byte order mark.
_BLANK = " \t\r\n\v\f\ufeff"
# A column that holds a column's name more often than this has it as one of its values.
_MAX_HEADERS = 1000


def data_rows(read: Read, layout: Layout, request: Request) -> Iterator[pa.Table]:
    """Pass the rows on, but hold back the last ones until it is known that they are the last."""
    named, notes = request.settings.footer_rows, request.notes
    reserve = (named or MAX_FOOTER_ROWS) + RECENT_ROWS
    others = EmptyAndHeaderRows(layout, notes, request.aligned)
    held: list[pa.Table] = []

    def again() -> Iterator[pa.Table]:
        take_out = EmptyAndHeaderRows(layout, [], False).take_out
        return map(take_out, read([])) if request.rows else iter(held)

    footer = Footer(again, notes)
    # In a table of one column, nothing tells a note or a total from a value.
    guessing = named is None and len(layout.names) > 1
    for piece in map(others.take_out, read(notes)):
        held.append(piece)
        del piece
        while request.rows and sum(map(len, held[1:])) >= reserve:
            skipped = footer.subtotals(held[0]) if guessing else []
            yield others.put_back(held.pop(0), skipped)
    if held:
        held[:] = [pa.concat_tables(held)]
        last = list(range(max(0, len(held[0]) - (named or 0)), len(held[0])))
        skipped = footer.ending(held[0]) if guessing else footer.skip(held[0], last)
        del footer
        yield others.put_back(held.pop(), skipped, last=True)


class EmptyAndHeaderRows:
    """Takes them out of a table's pieces. If `aligned`, empty rows that data follow go back."""

    def __init__(self, layout: Layout, notes: list[Note], aligned: bool) -> None:
        self._header, self._notes = layout.header, notes
        # In a table of one column, an empty row is a missing value.
        self._single = len(layout.names) == 1
        self._aligned = aligned or self._single
        self._rows_in = self._rows_out = 0
        # For each empty row, how many rows of data came before it.
        self._places = np.empty(0, dtype=np.int64)

    def take_out(self, table: pa.Table) -> pa.Table:
        empty = _rows_of(table, [""] * table.num_columns)
        headers = _rows_of(table, self._header) if self._header else empty[:0]
        _refuse_reordered_header(table, self._header)
        kept = np.ones(len(table), dtype=bool)
        kept[empty] = kept[headers] = False
        if len(empty) and self._aligned:
            self._places = np.append(self._places, self._rows_in + np.cumsum(kept)[empty])
        elif len(empty):
            self._notes.append(Note("empty_rows", len(empty)))
        if len(headers):
            self._notes.append(Note("repeated_header", len(headers)))
        count = int(kept.sum())
        self._rows_in += count
        return table.slice(0, count) if kept[:count].all() else table.filter(kept)

    def put_back(self, table: pa.Table, skipped: list[int], last: bool = False) -> pa.Table:
        """The piece with its empty rows in place, and without the skipped ones."""
        start, end = self._rows_out, len(table)
        while last and skipped and skipped[-1] == end - 1:
            skipped, end = skipped[:-1], end - 1
        self._rows_out += end
        due = self._places < self._rows_out
        places, self._places = self._places[due] - start, self._places[~due]
        if last and self._single and len(self._places):
            self._notes.append(Note("empty_rows", len(self._places)))
        if not len(places) and not skipped:
            return table.slice(0, end)
        rows = np.insert(np.arange(end), places, -1)
        rows = rows[~np.isin(rows, skipped)]
        return table.take(pa.array(rows, mask=rows < 0))


def _rows_of(table: pa.Table, wanted: Sequence[str]) -> Ints:
    """The rows that hold just these cells. Nearly all are ruled out by the last column."""
    rows = np.flatnonzero(_may_hold(table.columns[-1], wanted[-1]))
    for column, text in zip(table.columns, wanted, strict=True):
        if not len(rows):
            break
        # After a byte order mark, a name's quotes are still part of its cell.
        cells = pc.utf8_trim(texts_of(column.take(rows)), _BLANK + '"' * bool(text))
        rows = rows[mask(pc.equal(cells, text.strip('"')))]
    return rows


def _refuse_reordered_header(table: pa.Table, header: Sequence[str]) -> None:
    """Below such a line, as in files joined end to end, values would be in the wrong columns."""
    names = [name for name in header if name]
    named = [column for column, name in zip(table.columns, header, strict=False) if name]
    if not named or not all(map(is_text, named)):
        return
    for at in np.flatnonzero(among(named[-1], names))[:_MAX_HEADERS].tolist():
        row = [(column[at].as_py() or "").strip(_BLANK + '"') for column in named]
        if row != names and sorted(row) == sorted(names):
            raise InputError(
                f"A later line repeats the header in another order ({listing(row, 4)}). Give "
                "every part of the table the same order of columns."
            )


def _may_hold(cells: pa.ChunkedArray, text: str) -> Ints:
    """A test of how each cell starts, which is quicker than trimming them all."""
    if not is_text(cells):
        return mask(cells.is_valid() if text else cells.is_null())
    # Only an empty text, or one that starts with white space, sorts before "!".
    blank = pc.less(cells, "!")
    return mask(pc.or_(blank, pc.starts_with(cells, text)) if text else blank.fill_null(True))
