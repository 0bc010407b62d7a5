"""What a source's reader is asked for, and the batches that are made of its tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.columns.cells import from_objects
from outfold.data.names import header_names
from outfold.data.notes import Note, add_up
from outfold.data.schema import ColumnFormat

# The key in a table's metadata under which delimited text gives its separator.
SEPARATOR_KEY = b"outfold.separator"
# However many rows are asked for, a batch of a wide table stays within this many cells.
_BATCH_CELLS = 10_000_000
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


@dataclass(frozen=True)
class Batch:
    """At least one row of untyped cells. Whoever types them takes them out, to free them."""

    cells: dict[str, pa.ChunkedArray]
    notes: tuple[Note, ...]
    # The character between cells, or "" where the source is not delimited text.
    separator: str

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))


@dataclass(frozen=True)
class Request:
    settings: ReadSettings
    # The columns that a model expects.
    known: Mapping[str, ColumnFormat]
    # The most rows in a batch. Without a number, all come in one.
    rows: int | None
    # Whether a row of empty cells keeps its place among the others.
    aligned: bool = False
    # A reader adds what it skips or changes. Each batch takes the notes gathered by then.
    notes: list[Note] = field(default_factory=list)

    def batch_rows(self, columns: int) -> int | None:
        return self.rows and max(1, min(self.rows, _BATCH_CELLS // max(columns, 1)))

    def batch(self, table: pa.Table) -> Batch:
        separator = (table.schema.metadata or {}).get(SEPARATOR_KEY, b"").decode()
        table = flattened(table)
        cells = dict(zip(header_names(table.column_names, self.known), table.columns, strict=True))
        return Batch(cells, add_up(_drained(self.notes)), separator)


def empty_source(name: str, what: str = "is empty") -> InputError:
    return InputError(f"{name} {what}. It needs a header and at least one row of data.")


def flattened(table: pa.Table) -> pa.Table:
    """With nested records as columns such as `address.city`, and in Arrow's ordinary layouts."""
    while any(pa.types.is_struct(kind) and kind.num_fields for kind in table.schema.types):
        table = table.flatten()
    return pa.table(list(map(_ordinary, table.columns)), names=table.column_names)


def _ordinary(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Many of Arrow's functions support neither views nor run-end encoding."""
    kind = cells.type
    if pa.types.is_run_end_encoded(kind):
        return _ordinary(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and kind.value_type in _WITHOUT_VIEWS:
        # Polars numbers its levels without a sign, which pandas does not take.
        return cells.cast(pa.dictionary(pa.int32(), _WITHOUT_VIEWS[kind.value_type]))
    return cells.cast(_WITHOUT_VIEWS[kind]) if kind in _WITHOUT_VIEWS else cells


def table_of_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> pa.Table:
    return pa.table(list(map(from_objects, zip(*rows, strict=True))), names=list(names))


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
        yield pa.concat_tables(_drained(held))


def _drained(items: list[Any]) -> list[Any]:
    """The items, with the list emptied, so that a paused generator does not keep them alive."""
    taken = items.copy()
    items.clear()
    return taken
