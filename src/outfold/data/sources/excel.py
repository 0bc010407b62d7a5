"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from outfold.core.errors import InputError, listing, suggestion
from outfold.data.limits import check_unpacked
from outfold.data.names import fold
from outfold.data.notes import Note
from outfold.data.sources.batch import Batch, Request, table_of_rows
from outfold.data.sources.body import body_batches
from outfold.data.sources.layout import HEAD_ROWS, find_layout, known_header
from outfold.data.sources.unpacking import DAMAGED
from outfold.data.sources.xlsx import WORKBOOK, uncalculated_formulas

Rows = list[list[Any]]

# A longer column of words is taken for data, rather than for notes on the workbook.
_MAX_NOTE_LINES = 20


def batches(file: Path, name: str, request: Request) -> Iterator[Batch]:
    rows, notes = _sheet(file, name, request)
    head = [_shown(row) for row in rows[: HEAD_ROWS + (request.settings.header_row or 0)]]
    layout = find_layout(head, len(rows[0]), request)
    if body := [[_cell(value) for value in row] for row in rows[layout.start :]]:
        table, layout = (
            table_of_rows(body, layout.names),
            replace(layout, notes=notes + layout.notes),
        )
        yield from body_batches(lambda _: iter([table]), layout, request)


def _sheet(file: Path, name: str, request: Request) -> tuple[Rows, tuple[Note, ...]]:
    """The rows of the sheet that was named, or else of the only visible one with a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    wanted, members = request.settings.sheet, []
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                members = archive.namelist()
            check_unpacked(name, file.stat().st_size, unpacked)
        # The library reads no merged cells from OpenDocument.
        merges = "content.xml" not in members
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if wanted is None:
                titles = [each.name for each in listed if each.visible == SheetVisibleEnum.Visible]
            elif not (titles := [each.name for each in listed if fold(each.name) == fold(wanted)]):
                hint = suggestion(wanted, book.sheet_names)
                raise InputError(f"{name} has no sheet {wanted!r}. {hint}")
            sheets = {
                each: book.get_sheet_by_name(each, load_merged_cells=merges) for each in titles
            }
            cells = {each: sheets[each].to_python(skip_empty_area=False) for each in titles}
        title = _chosen_sheet(cells, name, request)
        formulas = uncalculated_formulas(file, title) if WORKBOOK in members else {}
    except InputError:
        raise
    except (CalamineError, KeyError, ParseError, *DAMAGED) as error:
        raise InputError(
            f"{name} could not be read as a workbook ({error}). Save it again, without a "
            "password or stray cells far from the table."
        ) from error
    rows = cells[title]
    for row, column in formulas.values():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = ""
    others = [each.name for each in listed if each.name != title and wanted is None]
    notes = (
        Note("other_sheets", len(others), examples=tuple(others[:3])),
        Note("uncalculated_formulas", len(formulas), examples=tuple(formulas)[:3]),
        Note("merged_cells", _fill_down(rows, sheets[title].merged_cell_ranges) if merges else 0),
    )
    return rows, tuple(note for note in notes if note.count)


def _fill_down(rows: Rows, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> int:
    """Give each row of a merged cell its value, and count them. Across, it heads one column."""
    count = 0
    for (top, left), (bottom, _) in ranges:
        if top < len(rows) and left < len(rows[top]) and rows[top][left] != "":
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
                count += 1
    return count


def _chosen_sheet(sheets: dict[str, Rows], name: str, request: Request) -> str:
    """The only sheet with a table or, for a model, the only one with its columns."""
    filled = [title for title, rows in sheets.items() if rows and rows[0]]
    if not filled:
        raise InputError(f"{name} is empty. It needs a header and at least one row of data.")
    tables = [title for title in filled if _has_table(sheets[title])] or filled
    if len(tables) > 1 and request.known:
        heads = {title: list(map(_shown, sheets[title][:HEAD_ROWS])) for title in filled}
        tables = [
            each for each in filled if known_header(heads[each], request) is not None
        ] or tables
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on the sheets {listing(tables)}. Name one with --sheet."
        )
    return tables[0]


def _has_table(rows: Rows) -> bool:
    """Whether a sheet holds more than a few lines of words, one to a row."""
    lines = (cells for row in rows if (cells := [cell for cell in row if cell != ""]))
    top = list(islice(lines, _MAX_NOTE_LINES + 1))
    wide = sum(len(cells) > 1 for cells in top)
    figures = sum(not isinstance(cells[0], str) for cells in top)
    return wide > 1 or figures > 1 or len(top) > _MAX_NOTE_LINES


def _cell(value: Any) -> Any:
    # A workbook has only one kind of number and one kind of date, whatever is made of them here.
    if type(value) is date:
        return datetime.combine(value, time())
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return None if value == "" else value


def _shown(row: list[Any]) -> list[str]:
    return [
        str(value if type(value) is date or value == "" else _cell(value)).strip() for value in row
    ]
