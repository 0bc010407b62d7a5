"""The rows below a header, without those that are no data."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from outfold.data.notes import Note
from outfold.data.sources.batch import Batch, Request, drained, resized
from outfold.data.sources.footer import MAX_FOOTER_ROWS, RECENT_ROWS, Footer, row_of
from outfold.data.sources.layout import Layout
from outfold.data.sources.strays import Strays

# Reads the rows from the start, in pieces of any size, and adds to a list what it skips.
Read = Callable[[list[Note]], Iterator[pa.Table]]


def body_batches(
    read: Read, layout: Layout, request: Request, separator: str | None = None
) -> Iterator[Batch]:
    """Each batch takes with it the notes that have gathered by then."""
    notes = list(layout.notes)

    def batch(table: pa.Table) -> Batch:
        cells = dict(zip(layout.names, table.columns, strict=True))
        return Batch(cells, tuple(drained(notes)), separator)

    return map(batch, resized(_body(read, layout, request, notes), request))


def _body(read: Read, layout: Layout, request: Request, notes: list[Note]) -> Iterator[pa.Table]:
    """Pass the rows on, but hold back the last ones until it is known that they are the last."""
    named = request.settings.footer_rows
    reserve = (named or MAX_FOOTER_ROWS) + RECENT_ROWS
    strays = Strays(layout, notes, request.aligned)
    held: list[pa.Table] = []

    def again() -> Iterator[pa.Table]:
        return map(Strays(layout, [], False).take_out, read([])) if request.rows else iter(held)

    footer = Footer(again, notes)
    # In a table of one column, nothing tells a note or a total from a value.
    guessing = named is None and len(layout.names) > 1
    for piece in map(strays.take_out, read(notes)):
        held.append(piece)
        del piece
        while request.rows and sum(map(len, held[1:])) >= reserve:
            skipped = footer.subtotals(held[0]) if guessing else []
            yield strays.put_back(held.pop(0), skipped)
    if held:
        held[:] = [pa.concat_tables(held)]
        skipped = footer.ending(held[0]) if guessing else _last_rows(held[0], named or 0, notes)
        del footer
        yield strays.put_back(held.pop(), skipped, last=True)


def _last_rows(table: pa.Table, count: int, notes: list[Note]) -> list[int]:
    if rows := list(range(max(0, len(table) - count), len(table))):
        starts = tuple(next(filter(None, row_of(table, at)), "") for at in rows[:3])
        notes.append(Note("footer_rows", len(rows), examples=starts))
    return rows
