"""Read a table from any source, and type its columns."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace

import pandas as pd

from outfold.core.errors import InputError
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.target import ColumnSettings
from outfold.data.columns.style import named_style
from outfold.data.judging import LARGE, BatchConverter
from outfold.data.names import UNNAMED, find_column, fold
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.sources.batch import Batch, Request
from outfold.data.sources.opening import Source, describe_source, open_source
from outfold.data.spooling import Lookahead
from outfold.data.table import Table

_UNSHOWN = (
    "has cells that are ambiguous or do not fit its type. Settle them with --decimal, "
    "--date-order, --time-zone, --percentages or --types."
)
# Notes that only concern columns that a schema has, and those that only concern the others.
_OF_STORED, _OF_GUESSED = ("unseen_level", "all_missing"), ("missing_code",)
_DEFAULTS = ReadSettings()


def read_table(
    source: Source,
    settings: ReadSettings = _DEFAULTS,
    schema: Schema | None = None,
    aligned: bool = False,
) -> Table:
    """The whole table. A schema's columns are read as it says, and any others are guessed.

    With a schema, a column that is absent or has lost its type is no error until
    `Table.require` asks for it, because the model may not use it. With `aligned`, rows of empty
    cells between the others are kept, so that an output lines up with its input.
    """
    (table,) = _tables(source, Request(settings, _known(schema), None, aligned), schema)
    return table


def read_batches(
    source: Source,
    settings: ReadSettings = _DEFAULTS,
    schema: Schema | None = None,
    rows: int = 100_000,
    aligned: bool = False,
    others: bool = True,
) -> Iterator[Table]:
    """The table in order, in bounded memory. A guess made on one batch holds for the rest.

    Spellings and thresholds are judged over the whole file, so any batch may bring a fault.
    Without `others`, only the schema's columns are typed. The rest are still there for `raw`.
    """
    return _tables(source, Request(settings, _known(schema), rows, aligned, others), schema)


def _known(schema: Schema | None) -> dict[str, ColumnFormat]:
    return schema.columns if schema else {}


def _tables(source: Source, request: Request, schema: Schema | None) -> Iterator[Table]:
    origin, style = describe_source(source), named_style(request.settings, schema)
    missing = tuple(dict.fromkeys(style.missing))
    with ExitStack() as stack:
        batches = Lookahead(open_source(source, request), stack)
        converter = BatchConverter(batches, style, _known(schema), bool(request.rows))
        while (batch := batches.take()) is not None:
            yield _table(batch, converter, request, schema, missing, origin)
    if not converter.rows:
        raise InputError(
            f"{origin[0]} has no rows of data. It needs a header and at least one row."
        )


def _table(
    batch: Batch,
    converter: BatchConverter,
    request: Request,
    schema: Schema | None,
    missing: tuple[str, ...],
    origin: tuple[str, str],
) -> Table:
    cells, stored, settings, rows = batch.cells, _known(schema), request.settings, len(batch)
    for key in [key for key in cells if key.startswith(UNNAMED) and key not in stored]:
        if cells[key].null_count == len(cells[key]) and len(cells) > 1:
            del cells[key]
    named = (
        settings.types if not schema else {k: t for k, t in settings.types.items() if k in cells}
    )
    wanted = {find_column(key, cells, "--types"): kind for key, kind in named.items()}
    large = rows * len(cells) > LARGE
    frees = large and not schema and not request.rows
    # A user's own expectations are about the cells as given.
    given = dict(cells) if schema or not large or getattr(settings, "suite", None) else {}
    keys = [key for key in cells if request.others or key in stored]
    rows_before, dropped = converter.rows, _dropped(settings, keys)
    columns = converter.typed(batch, keys, wanted, frees)
    # A column that the model does not know may be one that was dropped to keep it private.
    private = dropped | (cells.keys() - stored.keys() if schema else set())
    unused = dropped - _named(getattr(settings, "structure", ()), keys)
    faults = {
        key: f"Column {key!r} {_UNSHOWN if key in private else column.fault}"
        for key, column in columns.items()
        if column.fault and key not in unused
    }
    if faults and not schema and not rows_before:
        raise InputError(next(iter(faults.values())))
    notes = [replace(note, examples=()) if private else note for note in batch.notes]
    notes += [
        replace(
            note,
            rows=tuple(row + rows_before for row in note.rows),
            examples=() if key in private else note.examples,
        )
        for key, column in columns.items()
        for note in column.notes
        if key not in unused and note.code not in (_OF_GUESSED if key in stored else _OF_STORED)
    ]
    # Copying gathers the columns into blocks, without which pandas is slow on wide frames.
    values = {key: column.values for key, column in columns.items()}
    frame = pd.DataFrame(values, pd.RangeIndex(rows), copy=len(keys) > 90 or not large)
    formats = {key: column.format for key, column in columns.items()}
    return Table(frame, Schema(formats, missing), *origin, tuple(notes), faults, given)


def _dropped(settings: ReadSettings, columns: Collection[str]) -> set[str]:
    return _named(settings.drop, columns) if isinstance(settings, ColumnSettings) else set()


def _named(names: Collection[str], columns: Collection[str]) -> set[str]:
    """The columns that these names mean. Whoever uses a name refuses one that means none."""
    loose = {fold(name) for name in names if name not in columns}
    return {key for key in columns if key in names or (loose and fold(key) in loose)}
