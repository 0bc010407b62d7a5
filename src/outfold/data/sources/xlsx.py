"""The formulas of an .xlsx file that no spreadsheet program has calculated."""

import posixpath
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

WORKBOOK = "xl/workbook.xml"

_FORMULA = re.compile(
    rb"<(?:\w+:)?c (?P<attributes>[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^<>]*>)\s*"
    rb"(?:<(?:\w+:)?v\b[^<>/]*>(?P<value>[^<]*))?"
)
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')


def uncalculated_formulas(file: Path, title: str) -> dict[str, tuple[int, int]]:
    """For each such cell of a sheet, by its name such as B2, its row and column from 0."""
    with zipfile.ZipFile(file) as archive:
        book = ElementTree.fromstring(archive.read(WORKBOOK))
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
