"""Read a table from any source, and type its columns."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.batch_conversion import LARGE_CELLS, BatchConverter, Lookahead
from outfold.data.columns.base import ParseOptions
from outfold.data.names import UNNAMED, find_column, fold
from outfold.data.schema import Schema
from outfold.data.sources.batch import Batch, Request, empty_source
from outfold.data.sources.opening import Source, describe_source, open_source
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
    (table,) = read_batches(source, settings, schema, None, aligned)
    return table


def read_batches(
    source: Source,
    settings: ReadSettings = _DEFAULTS,
    schema: Schema | None = None,
    rows: int | None = 100_000,
    aligned: bool = False,
    others: bool = True,
) -> Iterator[Table]:
    """The table in order, in bounded memory. A guess made on one batch holds for the rest.

    Spellings and thresholds apply to the whole file, so any batch may bring a fault.
    Without `others`, only the schema's columns are typed. The rest are still there for `raw`.
    """
    origin, known = describe_source(source), schema.columns if schema else {}
    request = Request(settings, known, rows, aligned)
    # The full address has a Delta table's version, so the one that is named is the one read.
    source = source if isinstance(source, pd.DataFrame) else origin[1]
    with ExitStack() as stack:
        batches = Lookahead(open_source(source, request), stack)
        converter = BatchConverter(batches, _parse_options(settings, schema), request)
        while (batch := batches.take()) is not None:
            if not converter.rows:
                empty = _empty_unnamed_columns(batch, batches, known) if others else set()
                names = [key for key in batch.cells if key not in empty]
                types = {k: t for k, t in settings.types.items() if not schema or k in names}
                converter.wanted = {find_column(k, names, "--types"): t for k, t in types.items()}
            for key in empty:
                del batch.cells[key]
            keys = [key for key in names if others or key in known]
            yield _table(batch, keys, converter, settings, schema, origin)
    if not converter.rows:
        raise empty_source(origin[0], "has no rows of data")


def _parse_options(settings: ReadSettings, schema: Schema | None) -> ParseOptions:
    try:
        zone = settings.time_zone and ZoneInfo(settings.time_zone).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"--time-zone names {settings.time_zone!r}, which is no time zone. Give a name from "
            "the IANA database, such as America/New_York or UTC."
        ) from None
    missing = tuple(dict.fromkeys(settings.missing + (schema.missing if schema else ())))
    return ParseOptions(missing, settings.decimal, settings.date_order, zone, settings.percentages)


def _empty_unnamed_columns(first: Batch, rest: Lookahead, known: Collection[str]) -> set[str]:
    """Those with no name and no value in the whole file, as after a trailing separator."""

    def empty(batch: Batch) -> set[str]:
        return {key for key, cells in batch.cells.items() if cells.null_count == len(cells)}

    found = {key for key in empty(first) if key.startswith(UNNAMED) and key not in known}
    if found:
        rest.survey(lambda batch: found.intersection_update(empty(batch)))
    return found if len(found) < len(first.cells) else set()


def _table(
    batch: Batch,
    keys: list[str],
    converter: BatchConverter,
    settings: ReadSettings,
    schema: Schema | None,
    origin: tuple[str, str],
) -> Table:
    cells, stored, rows = batch.cells, schema.columns if schema else {}, len(batch)
    large = rows * len(cells) > LARGE_CELLS
    # A user's own expectations are about the cells as given.
    given = dict(cells) if schema or not large or settings.suite else {}
    rows_before, dropped = converter.rows, _named(settings.drop, keys)
    columns = converter.typed(batch, keys, frees=large and not schema)
    # A column that the model does not know may be one that was dropped to keep it private.
    private = dropped | (cells.keys() - stored.keys() if schema else set())
    unused = dropped - _named(settings.structure, keys)
    faults = {
        key: f"Column {key!r} {_UNSHOWN if key in private else column.fault}"
        for key, column in columns.items()
        if column.fault and key not in unused
    }
    if faults and not schema and not rows_before:
        raise InputError(next(iter(faults.values())))
    notes = [replace(note, examples=()) if private else note for note in batch.notes]
    for key, column in columns.items():
        for note in column.notes if key not in unused else ():
            if note.code not in (_OF_GUESSED if key in stored else _OF_STORED):
                numbers = tuple(row + rows_before for row in note.rows)
                examples = () if key in private else note.examples
                notes.append(replace(note, rows=numbers, examples=examples))
    # Copying gathers the columns into blocks, without which pandas is slow on wide frames.
    values = {key: column.values for key, column in columns.items()}
    frame = pd.DataFrame(values, pd.RangeIndex(rows), copy=len(keys) > 90 or not large)
    formats = {key: column.format for key, column in columns.items()}
    read_as = Schema(formats, converter.options.missing)
    return Table(frame, read_as, *origin, tuple(notes), faults, given)


def _named(names: Collection[str], columns: Collection[str]) -> set[str]:
    """The columns that these names mean. Whoever uses a name refuses one that means none."""
    loose = {fold(name) for name in names if name not in columns}
    return {key for key in columns if key in names or (loose and fold(key) in loose)}
