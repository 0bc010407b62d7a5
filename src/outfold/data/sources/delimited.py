"""CSV, TSV and their kin. Arrow reads a regular file; Python's reader takes over any other."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from outfold.core import cores
from outfold.core.errors import InputError
from outfold.data.limits import MAX_CELL_BYTES, check_width, oversized_cell
from outfold.data.memory import POOL
from outfold.data.notes import Note, counted
from outfold.data.sources.batch import SEPARATOR_KEY, Request, empty_source
from outfold.data.sources.data_rows import data_rows
from outfold.data.sources.footer import MAX_FOOTER_ROWS, is_remark
from outfold.data.sources.layout import HEAD_ROWS, find_layout, is_value
from outfold.data.sources.records import BLOCK_CELLS
from outfold.data.sources.text import open_text
from outfold.data.sources.totals import is_summary_label

# In order of preference: a comma is the likeliest of them to be part of a cell.
_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'(?<![^\t;|,\r\n ])"[^"]*+(?:""[^"]*+)*+"(?![^\t;|,\r\n])')
_HEAD_CHARACTERS = 2**23
# Each block has a cost for each column, so a wider file gets larger ones, within these limits.
_BLOCK_BYTES, _BYTES_A_COLUMN, _MAX_BLOCK_BYTES = 2**22, 2**13, 2**24


@dataclass(frozen=True)
class _TextFile:
    file: Path
    name: str
    separator: str
    schema: pa.Schema
    width: int
    # The lines before the first row of data.
    skipped: int
    quoted: bool
    # Whether spaces after a separator are skipped, as in `a, "b"`. Arrow cannot do that.
    spaced: bool
    # Whether a line without even a separator is passed over, rather than read as empty cells.
    skips_blanks: bool


def read(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    settings = request.settings
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    lines = _head(file, name, request)
    try:
        separator = _named_separator(settings.separator, lines[0]) or _guess_separator(lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        head, ends = [], [0]
        for row in reader:
            head.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    except csv.Error as error:
        raise oversized_cell(name) from error
    width = _usual_width(head)
    check_width(width)
    if _has_row_names(head, width, lines):
        head[0].insert(0, "")
    padded = [(row + [""] * width)[:width] for row in head]
    layout = find_layout(padded, width, request)
    quoted, skips_blanks = '"' in "".join(lines), request.aligned and width > 1
    schema = pa.schema([(each, pa.string()) for each in layout.names], {SEPARATOR_KEY: separator})
    spaced = separator == " " or f'{separator} "' in "".join(lines)
    skipped = ends[layout.start]
    text = _TextFile(file, name, separator, schema, width, skipped, quoted, spaced, skips_blanks)
    header = head[layout.start - 1] if layout.start else []
    unheaded = header and any(any(row[len(header) :]) for row in padded[layout.start :])
    if unheaded or any(header[width:]):
        raise _ragged(text, skipped + 1, width, len(header))
    return data_rows(partial(_pieces, text, request), layout, request)


def _head(file: Path, name: str, request: Request) -> list[str]:
    lines, size = [], 0
    with open_text(file) as text:
        for _ in range(HEAD_ROWS + (request.settings.header_row or 0)):
            if size > _HEAD_CHARACTERS or not (line := text.readline(_HEAD_CHARACTERS)):
                break
            lines.append(line)
            size += len(line)
    if not any(line.strip(' \t\r\n,;|"') for line in lines):
        raise empty_source(name)
    if "\0" in lines[0]:
        raise UnicodeError
    return lines


def _named_separator(named: str | None, first_line: str) -> str | None:
    if named is None:
        # Excel's own way to name it.
        told = re.fullmatch(f"sep=([{_SEPARATORS}])", first_line.rstrip("\r\n").strip('"'))
        return told[1] if told else None
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(named.lower(), named)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"--separator must be one plain character, or 'tab', not {named!r}.")
    return separator


def _guess_separator(lines: list[str]) -> str:
    """The one that cuts the most rows to the same width. A single column is cut by none."""
    # What is inside a quoted cell says nothing, whichever character is next to its quotes.
    lines = _QUOTED.sub("cell", "".join(lines)).replace("\r", "\n").split("\n")
    scores = {}
    for separator in _SEPARATORS:
        if not any(separator in line for line in lines):
            continue
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        width = _usual_width(rows)
        even = [row for row in rows if len(row) == width]
        # Below a lone name, 1,5 is a number with a decimal comma.
        lone = len(rows[0]) == 1 and len(rows[-1]) <= 2
        if width > 1 and not (lone and all(map(is_value, even[0]))):
            scores[separator] = len(even)
    # A character that no text has leaves each line whole.
    return max(scores, key=lambda separator: scores[separator], default="\x1f")


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    # Remarks come a line at a time, so a few wider rows outvote them.
    if widths[1] < 3 * (widths.total() - widths[1]) and rows and len(rows[-1]) > 1:
        del widths[1]
    return max(widths, key=lambda width: widths[width], default=1)


def _has_row_names(head: list[list[str]], width: int, lines: list[str]) -> bool:
    """R writes no name above its row names, which it numbers or quotes."""
    rest = [row for row in head[1:] if row]
    if len(head[0]) != width - 1 or width < 3 or any(len(row) != width for row in rest):
        return False
    names = [row[0] for row in rest]
    numbered = len(names) > 2 and names == [str(number + 1) for number in range(len(names))]
    quoted = lines[1].startswith('"') and len(set(names)) == len(names)
    return (numbered or quoted) and any(row[-1] for row in rest)


def _pieces(text: _TextFile, request: Request, notes: list[Note]) -> Iterator[pa.Table]:
    done = 0
    if not text.spaced:
        try:
            for piece in _arrow_pieces(text, streaming=bool(request.rows)):
                if any(_is_misread(c, text) for column in piece.columns for c in column.chunks):
                    break
                done += len(piece)
                held = [piece.replace_schema_metadata(text.schema.metadata)]
                del piece
                yield held.pop()
            else:
                return
        except pa.ArrowInvalid:
            pass
    rows = islice(_python_rows(text, request, notes), done, None)
    while part := list(islice(rows, max(1, BLOCK_CELLS // text.width))):
        columns = [[cell or None for cell in column] for column in zip(*part, strict=True)]
        yield pa.table(columns, schema=text.schema)


def _arrow_pieces(text: _TextFile, streaming: bool) -> Iterator[pa.Table]:
    schema = text.schema
    block = min(max(_BLOCK_BYTES, _BYTES_A_COLUMN * text.width), _MAX_BLOCK_BYTES)
    options = (
        arrow_csv.ReadOptions(
            column_names=schema.names,
            skip_rows=text.skipped,
            block_size=block,
            use_threads=cores.limit() is None,
        ),
        arrow_csv.ParseOptions(
            delimiter=text.separator,
            newlines_in_values=text.quoted,
            ignore_empty_lines=text.skips_blanks,
        ),
        # Checking cell by cell would take a fifth of the time. `_is_misread` does it in bulk.
        arrow_csv.ConvertOptions(
            column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )
    file = pa.OSFile(bytes(text.file))
    if streaming:
        yield from map(pa.table, arrow_csv.open_csv(file, *options))
    else:
        yield arrow_csv.read_csv(file, *options, memory_pool=POOL)


def _is_misread(cells: pa.Array, text: _TextFile) -> bool:
    """Whether a cell has line breaks and a row's worth of separators, as an open quote gives.

    Raises ArrowInvalid for bytes that are not UTF-8.
    """
    data = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if not data.isascii():
        cells.validate(full=True)
    if b"\n" not in data:
        return False
    broken = cells.filter(pc.match_substring(cells, "\n"))
    return (pc.max(pc.count_substring(broken, text.separator)).as_py() or 0) >= text.width - 1


def _python_rows(text: _TextFile, request: Request, notes: list[Note]) -> Iterator[list[str]]:
    """Rows of the table's width. A short one is accepted only if it is blank or a footer."""
    footer = request.settings.footer_rows
    short: list[tuple[int, list[str]]] = []
    with open_text(text.file) as file:
        lines = islice(file, text.skipped, None)
        reader = csv.reader(
            lines, delimiter=text.separator, skipinitialspace=text.spaced, strict=True
        )
        line = text.skipped + 1
        try:
            for row in reader:
                # DOS and `copy a+b` end a file with Ctrl-Z.
                row = [] if row == ["\x1a"] else row
                blank = not any(cell.strip() for cell in row)
                if any(cell.strip() for cell in row[text.width :]):
                    raise _ragged(text, line, len(row), text.width)
                remark = False
                if len(row) < text.width and not blank:
                    short.append((line, row))
                    first = next(filter(None, map(str.strip, row)))
                    total = is_summary_label(first)
                    remark = is_remark(first) or (len(row) == 1 and (total or " " in first))
                    most = MAX_FOOTER_ROWS if footer is None else footer
                    if not (footer or remark or total) or len(short) > most:
                        raise _ragged(text, short[0][0], len(short[0][1]), text.width)
                elif short and not blank:
                    raise _ragged(text, short[0][0], len(short[0][1]), text.width)
                if remark and footer is None:
                    notes.append(Note("footer_rows", 1, examples=(row[0].strip(),)))
                elif not (text.skips_blanks and blank and len(row) <= 1):
                    yield (row + [""] * (text.width - len(row)))[: text.width]
                line = text.skipped + reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise oversized_cell(f"Line {line:,} of {text.name}") from error
            raise InputError(
                f"Line {line:,} of {text.name} has a quote that is not closed where its cell ends. "
                'Close it, and write a quote within a quoted cell twice, as "".'
            ) from error


def _ragged(text: _TextFile, line: int, cells: int, expected: int) -> InputError:
    remedy = (
        f"Put quotes around any cell that holds {text.separator!r}"
        if cells > expected
        else "Complete the line, or skip notes at the end with --footer-rows"
    )
    return InputError(
        f"Line {line:,} of {text.name} has {counted(cells, 'cell')}, but the header has "
        f"{expected:,}. {remedy}; or set --separator or --header-row."
    )
