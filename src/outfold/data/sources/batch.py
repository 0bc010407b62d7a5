"""What every source is asked for, and what it yields."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from outfold.core.settings.reading import ReadSettings
from outfold.data.columns.cells import from_objects
from outfold.data.names import header_names
from outfold.data.notes import Note

# However many rows are asked for, a batch of a wide table stays within this many cells.
_BATCH_CELLS = 10_000_000


@dataclass(frozen=True)
class Request:
    settings: ReadSettings
    # The column names that a model expects.
    known: Collection[str]
    # The most rows in a batch. Without a number, all come in one.
    rows: int | None
    # Whether a row of empty cells keeps its place among the others.
    aligned: bool = False
    # Whether columns beyond the known ones are typed.
    others: bool = True

    def batch_rows(self, columns: int) -> int | None:
        return self.rows and max(1, min(self.rows, _BATCH_CELLS // max(columns, 1)))


@dataclass(frozen=True)
class Batch:
    """At least one row of untyped cells. Whoever types them takes them out, to free them."""

    cells: dict[str, pa.ChunkedArray]
    notes: tuple[Note, ...] = ()
    separator: str | None = None

    @classmethod
    def of(cls, table: pa.Table, request: Request, notes: tuple[Note, ...] = ()) -> Self:
        table = flattened(table)
        names = header_names(table.column_names, request.known)
        return cls(dict(zip(names, table.columns, strict=True)), notes)

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))


def flattened(table: pa.Table) -> pa.Table:
    """Records within records become columns such as `address.city`."""
    while any(pa.types.is_struct(kind) and kind.num_fields for kind in table.schema.types):
        table = table.flatten()
    return table


def table_of_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> pa.Table:
    columns = [from_objects(column) for column in zip(*rows, strict=True)]
    return pa.table(columns, names=list(names))


def resized(pieces: Iterable[pa.Table], request: Request) -> Iterator[pa.Table]:
    """Tables of one schema, joined or cut to the size asked for. None is empty."""
    held: list[pa.Table] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        size = request.batch_rows(piece.num_columns)
        del piece
        while size and count >= size:
            joined = pa.concat_tables(held)
            held, count = [joined.slice(size)], count - size
            yield joined.slice(0, size)
    if count:
        yield pa.concat_tables(drained(held))


def drained(items: list[Any]) -> list[Any]:
    """The items, with the list emptied, so that a paused generator does not keep them alive."""
    taken = items.copy()
    items.clear()
    return taken
