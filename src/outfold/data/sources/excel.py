"""Excel and OpenDocument workbooks."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from outfold.core.errors import InputError, listing, suggestion
from outfold.data.limits import check_unpacked
from outfold.data.names import fold
from outfold.data.notes import Note
from outfold.data.sources.batch import Request, empty_source, table_of_rows
from outfold.data.sources.data_rows import data_rows
from outfold.data.sources.layout import HEAD_ROWS, find_layout, known_header
from outfold.data.sources.unpacking import DAMAGED

Rows = list[list[Any]]

# A longer column of words is taken for data, rather than for notes on the workbook.
_MAX_NOTE_LINES = 20
_WORKBOOK = "xl/workbook.xml"
_FORMULA = re.compile(
    rb"<(?:\w+:)?c (?P<attributes>[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^<>]*>)\s*"
    rb"(?:<(?:\w+:)?v\b[^<>/]*>(?P<value>[^<]*))?"
)
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')


def read(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    rows = _sheet(file, name, request)
    head = [_shown(row) for row in rows[: HEAD_ROWS + (request.settings.header_row or 0)]]
    layout = find_layout(head, len(rows[0]), request)
    if below := [[_cell(value) for value in row] for row in rows[layout.start :]]:
        table = table_of_rows(below, layout.names)
        yield from data_rows(lambda _: iter([table]), layout, request)


def _sheet(file: Path, name: str, request: Request) -> Rows:
    """The rows of the sheet that was named, or else of the only visible one with a table."""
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
        formulas = _uncalculated_formulas(file, title) if _WORKBOOK in members else {}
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
    request.notes.extend(note for note in notes if note.count)
    return rows


def _uncalculated_formulas(file: Path, title: str) -> dict[str, tuple[int, int]]:
    """Formulas with no stored value, by their names such as B2: the row and column from 0."""
    with zipfile.ZipFile(file) as archive:
        book = ElementTree.fromstring(archive.read(_WORKBOOK))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.get("Target", "") for link in links}
        ids = {
            sheet.get("name"): value
            for sheet in book.iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        xml = archive.read(posixpath.join("/xl", parts[ids[title]]).lstrip("/"))
    if not any(tag in xml for tag in (b"<f>", b"<f ", b":f>", b":f ")):
        return {}
    formulas = [(each["attributes"], each["value"]) for each in _FORMULA.finditer(xml)]
    # XlsxWriter stores 0 for every formula, and asks for all to be calculated on opening.
    stale = book.find(".//{*}calcPr[@fullCalcOnLoad='1']") is not None
    zeros = stale and all(value in (b"0", b"", None) for _, value in formulas)
    found = {}
    for attributes, value in formulas:
        # A formula may well give empty text.
        absent = not value and b't="str"' not in attributes
        if (absent or zeros) and (cell := _REFERENCE.search(attributes)):
            column = sum((letter - 64) * 26**at for at, letter in enumerate(cell[1][::-1]))
            found[(cell[1] + cell[2]).decode()] = (int(cell[2]) - 1, column - 1)
    return found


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
        raise empty_source(name)
    tables = [title for title in filled if _has_table(sheets[title])] or filled
    if len(tables) > 1 and request.known:
        heads = {title: list(map(_shown, sheets[title][:HEAD_ROWS])) for title in filled}
        fitting = [each for each in filled if known_header(heads[each], request) is not None]
        tables = fitting or tables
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
    return [str(each if type(each) is date or each == "" else _cell(each)).strip() for each in row]
