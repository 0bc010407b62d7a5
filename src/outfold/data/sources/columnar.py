"""Parquet and Arrow files, whose columns have types already."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from outfold.core import cores
from outfold.core.errors import InputError, OutfoldError, listing
from outfold.core.stores import Place, local_copy
from outfold.data.limits import check_width
from outfold.data.names import fold, header_names
from outfold.data.sources.batch import Request
from outfold.data.sources.folders import parquet_files
from outfold.data.sources.frames import PandasRestorer
from outfold.data.sources.unpacking import is_machines_fault

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Place, name: str, request: Request) -> Iterator[pa.Table]:
    files = parquet_files(path)
    with reading(name, "Parquet"):
        yield from _parquet_pieces(files, path, request)


def read_arrow(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    with reading(name, "Arrow"):
        restore = PandasRestorer(lambda: sum(map(len, _arrow_pieces(file, name))))
        yield from map(restore, _arrow_pieces(file, name))


def _arrow_pieces(file: Path, name: str) -> Iterator[pa.Table]:
    with pa.OSFile(str(file)) as stream:
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        try:
            reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
        except TypeError as error:
            raise InputError(
                f"{name} has a column whose type pandas cannot restore, as from pandas.cut. Save "
                "that column as text."
            ) from error
        if is_file:
            yield from (pa.table(reader.get_batch(at)) for at in range(reader.num_record_batches))
            return
        yield from map(pa.table, reader)
        if stream.read(1):
            raise InputError(f"{name} goes on after its Arrow stream ends. Write it as one stream.")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    # Arrow takes periods for integers until pandas has converted one, which registers the type.
    pa.array(pd.array([], dtype="period[D]"))
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OutfoldError) or is_machines_fault(error):
            raise
        cause = str(error).splitlines()[0][:200].rstrip(".") if str(error) else type(error).__name__
        raise InputError(
            f"{name} could not be read as {kind}: {cause}. Write or copy it again."
        ) from error


def pieces_of(file: Place, rows: int | None, as_stored: bool = False) -> Iterator[pa.Table]:
    """A Parquet file in batches of so many rows, or else in its own row groups."""
    with local_copy(file) as copy, _open(copy, streaming=bool(rows)) as parquet:
        if rows:
            pieces = map(pa.table, parquet.iter_batches(rows, use_threads=cores.limit() is None))
        else:
            pieces = map(parquet.read_row_group, range(parquet.num_row_groups))
        restore = PandasRestorer(partial(int, parquet.metadata.num_rows))
        yield from pieces if as_stored else map(restore, pieces)


def _open(file: Path | IO[bytes], streaming: bool = False) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        pre_buffer=False,
        # Without a buffer size, Arrow loads a whole row group, however few rows are asked for.
        buffer_size=2**20 if streaming else 0,
        # Nanoseconds overflow outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
    )


def _parquet_pieces(files: Sequence[Place], root: Place, request: Request) -> Iterator[pa.Table]:
    schema = _shared_schema(files, request)
    keys = list(dict.fromkeys(key for file in files for key in _partitions(file, root)))
    keys = [key for key in keys if key not in schema.names]
    size = request.batch_rows(len(schema))

    def complete(piece: pa.Table) -> pa.Table:
        for absent in set(schema.names) - set(piece.column_names):
            piece = piece.append_column(absent, pa.nulls(len(piece), schema.field(absent).type))
        piece = piece.select(schema.names).cast(schema)
        for key in keys:
            same = pa.repeat(pa.scalar(values.get(key), pa.string()), len(piece))
            piece = piece.append_column(key, same)
        return piece

    for file in files:
        values = _partitions(file, root)
        yield from map(complete, pieces_of(file, size))


def _shared_schema(files: Sequence[Place], request: Request) -> pa.Schema:
    schemas, rows, optional = [], 0, set(map(fold, request.settings.optional))
    for file in files:
        with file.open("rb") as stream, _open(stream) as parquet:
            check_width(len(stored := parquet.schema_arrow))
            header_names(stored.names)
            restore = PandasRestorer(partial(int, parquet.metadata.num_rows))
            schemas.append(restore(pa.Table.from_batches([], stored)).schema)
            rows += parquet.metadata.num_rows
        differing = set(schemas[-1].names) ^ set(schemas[0].names)
        if odd := {name for name in differing if fold(name) not in optional}:
            raise InputError(
                f"{files[0].name} and {file.name} do not both have {listing(sorted(odd))}. "
                "The files of one table need the same columns."
            )
    check_memory(rows, len(schemas[0]), request)
    return pa.unify_schemas(schemas, promote_options="permissive")


def check_memory(rows: int, columns: int, request: Request) -> None:
    needed, memory = 8 * rows * columns, psutil.virtual_memory().total
    if not request.rows and needed > memory:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns need about {needed / 2**30:,.0f} GiB, "
            f"and this machine has {memory / 2**30:,.0f}. Use a sample, or fewer columns."
        )


def _partitions(file: Place, root: Place) -> dict[str, str | None]:
    """The columns that folders such as year=2026 stand for, below the part that was named."""
    named = {part for part in root.parts if "=" in part}
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part and part not in named)
    return {key: None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
