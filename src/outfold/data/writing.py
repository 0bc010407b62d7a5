"""Write a table as CSV, Parquet or Excel: streamed, whole or not at all, and with no formulas."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from outfold.core import ownership
from outfold.core.errors import InputError
from outfold.core.stores import Place
from outfold.data.columns.cells import as_text, is_numeric, simplified
from outfold.data.formulas import defused
from outfold.data.sources.address import real_path
from outfold.data.sources.frames import column_cells

# Excel's own limits.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15


def check_destination(path: Place) -> None:
    """Refuse a destination that cannot be written, before any work is done for it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
    if _format(path) not in _WRITERS:
        raise InputError(
            f"The format of {path.name} is not known. End its name in .csv, .tsv, .csv.gz, "
            ".parquet or .xlsx."
        )


def write_table(frames: Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write frames with the same columns, one after another, in the format that the name tells."""
    path = Path(path)
    check_destination(path)
    # Through a link, which is the user's, to the file that it leads to.
    target = real_path(path)
    if _format(target) != _format(path):
        raise InputError(f"{path} is a link to {target}, of another format. Name another file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with ownership.replacing(target) as draft:
        tables = map(_arrow, frames)
        first = next(tables, pa.table({}))
        _WRITERS[_format(path)](chain([first], tables), first.schema, draft)


def _format(path: Place) -> str:
    return "".join(
        PurePath(path.name).suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]
    ).lower()


def _arrow(frame: pd.DataFrame) -> pa.Table:
    table = pa.table([column_cells(each) for _, each in frame.items()], names=list(map(str, frame)))
    # Each batch has levels of its own, and one may have no value at all in a column of text.
    for at, cells in enumerate(table.columns):
        if pa.types.is_dictionary(cells.type) or pa.types.is_null(cells.type):
            table = table.set_column(at, table.column_names[at], simplified(cells))
    return table


def _csv_cells(column: pa.ChunkedArray) -> pa.Array:
    """A column as text, quoted only where it must be, which Arrow's own writer cannot do."""
    cells = simplified(column)
    if is_numeric(cells):
        texts = cells.combine_chunks().cast(pa.large_string())
    else:
        texts = defused(as_text(cells.combine_chunks()))
        awkward = pc.match_substring_regex(texts, '[,;|"\t\r\n]')
        if pc.any(awkward).as_py():
            doubled = pc.replace_substring(texts, '"', '""')
            quoted = pc.replace_substring_regex(doubled, "(?s)^(.*)$", r'"\1"', max_replacements=1)
            texts = pc.if_else(awkward, quoted, texts)
    return texts.fill_null("")


def _csv_lines(table: pa.Table, separator: str) -> pa.Buffer:
    def text(value: str) -> pa.Scalar:
        return pa.scalar(value, pa.large_string())

    lines = pc.binary_join_element_wise(*map(_csv_cells, table.columns), text(separator))
    lines = pc.if_else(pc.equal(lines, ""), text('""'), lines)
    ended = pc.binary_join_element_wise(lines, text(""), text("\n"))
    return ended.buffers()[2].slice(0, pc.sum(pc.binary_length(ended)).as_py())


def _write_text(tables: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    separator = "\t" if ".tsv" in _format(path) else ","
    header = pa.table([[name] for name in schema.names], names=schema.names)
    with pa.output_stream(path, "gzip" if ".gz" in _format(path) else None) as out:
        for table in chain([header], tables):
            if len(table):
                out.write(_csv_lines(table, separator))


def _write_parquet(tables: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    with pq.ParquetWriter(path, schema) as writer:
        for table in tables:
            try:
                writer.write_table(table.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"A column changes its type part-way, which Parquet cannot hold ({error}). "
                    "Write a .csv file instead."
                ) from error


def _write_excel(tables: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    # Rows wait beside the draft, and go with it. XlsxWriter cannot abandon a zip file quietly.
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, options | {"tmpdir": path.parent})
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    rows = (
        row
        for table in tables
        for row in zip(*(simplified(each).to_pylist() for each in table.columns), strict=True)
    )
    try:
        for at, row in enumerate(chain([schema.names], rows)):
            if at >= _EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                raise _too_much(f"{_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns")
            for position, value in enumerate(row):
                if value is not None:
                    _write_cell(sheet, at, position, value)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    finally:
        for file in (sheet.row_data_fh, sheet.fh):
            with suppress(OSError):
                file.close()
    path.write_bytes(packed.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    match value:
        case bool():
            sheet.write_boolean(row, column, value)
        case int() if abs(value) < 10**_EXCEL_DIGITS:
            sheet.write_number(row, column, value)
        case float() if abs(value) < float("inf"):
            sheet.write_number(row, column, value)
        case datetime() if value >= datetime(1900, 3, 1):
            sheet.write_datetime(row, column, value)
        case _:
            if len(text := str(value)) > _EXCEL_CHARACTERS:
                raise _too_much(f"{_EXCEL_CHARACTERS:,} characters in a cell")
            sheet.write_string(row, column, text)


def _too_much(limit: str) -> InputError:
    return InputError(f"Excel holds at most {limit}. Write a .csv or .parquet file instead.")


_WRITERS: dict[str, Callable[[Iterator[pa.Table], pa.Schema, Path], None]] = {
    **dict.fromkeys([".csv", ".tsv", ".csv.gz", ".tsv.gz"], _write_text),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
