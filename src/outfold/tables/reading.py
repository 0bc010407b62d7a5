"""Read a table from any source, and type its columns."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from outfold.errors import InputError
from outfold.settings.reading import ReadSettings
from outfold.tables.columns.convert import Converted, convert
from outfold.tables.columns.style import table_style
from outfold.tables.names import UNNAMED, find_column
from outfold.tables.schema import ColumnFormat, Schema
from outfold.tables.sources.batch import Batch, Request
from outfold.tables.sources.opening import Source, describe_source, open_source
from outfold.tables.table import Table

# Tables of more cells than this are typed on several threads, and are never copied.
_LARGE = 2_000_000
# However many rows are asked for, a batch of a wide table stays within this many cells.
_BATCH_CELLS = 10_000_000
_DEFAULTS = ReadSettings()


def read_table(
    source: Source, settings: ReadSettings = _DEFAULTS, schema: Schema | None = None
) -> Table:
    """The whole table. A schema's columns are read as it says, and any others are guessed.

    With a schema, a column that is absent or has lost its type is no error until
    `Table.require` asks for it, because the model may not use it.
    """
    (table,) = _tables(source, settings, schema, None)
    return table


def read_batches(
    source: Source,
    settings: ReadSettings = _DEFAULTS,
    schema: Schema | None = None,
    rows: int = 100_000,
) -> Iterator[Table]:
    """The table in order, in bounded memory. A guess made on one batch holds for the rest."""
    return _tables(source, settings, schema, rows)


def _tables(
    source: Source, settings: ReadSettings, schema: Schema | None, rows: int | None
) -> Iterator[Table]:
    name, origin = describe_source(source)
    request = Request(settings, schema.columns if schema else {}, rows, _BATCH_CELLS)
    guessed: dict[str, ColumnFormat] = {}
    done = 0
    for batch in open_source(source, request):
        table = _typed(batch, settings, schema, guessed, done, (name, origin))
        done += len(table)
        if rows:
            filled = (key for key, values in table.frame.items() if values.notna().any())
            guessed = {key: table.schema.columns[key] for key in filled} | guessed
        yield table
    if not done:
        raise InputError(f"{name} has no rows of data. It needs a header and at least one row.")


def _typed(
    batch: Batch,
    settings: ReadSettings,
    schema: Schema | None,
    guessed: dict[str, ColumnFormat],
    rows_before: int,
    origin: tuple[str, str],
) -> Table:
    cells, stored = batch.cells, schema.columns if schema else {}
    for key in [key for key in cells if key.startswith(UNNAMED) and key not in stored]:
        if cells[key].null_count == len(cells[key]) and len(cells) > 1:
            del cells[key]
    named = (
        settings.types if not schema else {k: t for k, t in settings.types.items() if k in cells}
    )
    wanted = {find_column(key, cells, "--types"): kind for key, kind in named.items()}
    style = table_style(cells, batch.separator, settings, schema)
    large = len(batch) * len(cells) > _LARGE
    given = dict(cells) if schema or not large else {}

    def one(key: str) -> Converted:
        # Each column's cells are let go as soon as it is typed.
        known = stored.get(key) or guessed.get(key)
        result = convert(key, cells.pop(key), style, known, wanted.get(key))
        if large and not given:
            pa.default_memory_pool().release_unused()
        return result

    keys = list(cells)
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        columns = dict(zip(keys, (pool.map if large else map)(one, keys), strict=True))
    faults = {key: column.fault for key, column in columns.items() if column.fault}
    if faults and not schema and not rows_before:
        raise InputError(next(iter(faults.values())))
    notes = [
        replace(note, rows=tuple(row + rows_before for row in note.rows))
        for key, column in columns.items()
        for note in column.notes
        if key in stored or note.code not in ("unseen_level", "all_missing")
    ]
    # Copying gathers the columns into blocks, without which pandas is slow on wide frames.
    frame = pd.DataFrame(
        {key: column.values for key, column in columns.items()}, copy=len(keys) > 90 or not large
    )
    formats = {key: column.format for key, column in columns.items()}
    missing = tuple(dict.fromkeys(style.missing))
    return Table(frame, Schema(formats, missing), *origin, (*batch.notes, *notes), faults, given)
