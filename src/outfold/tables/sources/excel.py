"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from outfold.errors import InputError, listing, suggestion
from outfold.tables.limits import check_unpacked
from outfold.tables.names import fold
from outfold.tables.sources.batch import Batch, Request, table_of_rows
from outfold.tables.sources.body import body_batches
from outfold.tables.sources.layout import HEAD_ROWS, find_layout
from outfold.tables.sources.unpacking import DAMAGED

Rows = list[list[Any]]


def batches(file: Path, name: str, request: Request) -> Iterator[Batch]:
    rows = _chosen_sheet(_sheets(file, name, request.settings.sheet), name, request)
    width = len(rows[0])
    head = [_shown(row) for row in rows[: HEAD_ROWS + (request.settings.header_row or 0)]]
    layout = find_layout(head, width, request)
    if body := [[_cell(value) for value in row] for row in rows[layout.start :]]:
        pieces = iter([table_of_rows(body, layout.names)])
        yield from body_batches(pieces, layout.names, list(layout.notes), request)


def _sheets(file: Path, name: str, wanted: str | None) -> dict[str, Rows]:
    """The sheet that was named, or else every visible one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked(name, file.stat().st_size, unpacked)
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if wanted is None:
                titles = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            elif not (titles := [each.name for each in sheets if fold(each.name) == fold(wanted)]):
                hint = suggestion(wanted, book.sheet_names)
                raise InputError(f"{name} has no sheet {wanted!r}. {hint}")
            return {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for title in titles
            }
    except InputError:
        raise
    except (CalamineError, *DAMAGED) as error:
        raise InputError(
            f"{name} could not be read as a workbook ({error}). Save it again, without a "
            "password or stray cells far from the table."
        ) from error


def _chosen_sheet(sheets: dict[str, Rows], name: str, request: Request) -> Rows:
    """The only sheet with a table, beside any that hold notes or a small look-up."""
    size = {
        title: sum(sum(cell != "" for cell in row) > 1 for row in rows) * len(rows[0]) or 0.5
        for title, rows in sheets.items()
        if rows and rows[0]
    }
    if not size:
        raise InputError(f"{name} is empty. It needs a header and at least one row of data.")
    tables = [title for title in size if size[title] > max(size.values()) / 10]
    if len(tables) > 1 and request.known:
        known = {fold(each) for each in request.known}
        tables = [
            title
            for title in tables
            if any(known <= set(map(fold, _shown(row))) for row in sheets[title][:HEAD_ROWS])
        ] or tables
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on the sheets {listing(tables)}. Name one with --sheet."
        )
    return sheets[tables[0]]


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
