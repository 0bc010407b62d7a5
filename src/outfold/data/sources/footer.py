"""The totals and notes below a table, and the subtotals within it."""

import re
from collections.abc import Callable, Iterator, Sequence
from statistics import median

import numpy as np
import pyarrow as pa

from outfold.core.arrays import Ints
from outfold.data.columns.cells import MISSING_WORDS, is_text, matches, texts_of
from outfold.data.notes import MAX_EXAMPLES, Note
from outfold.data.sources.layout import first_cells, is_value
from outfold.data.sources.totals import SUBTOTAL, Totals, is_figure, is_summary_label, numbers_of

# Room for a few totals and their notes. A longer run of such rows is more likely data.
MAX_FOOTER_ROWS = 20
# A row at the end is compared with this many above it.
RECENT_ROWS = 1000

_REMARK = re.compile(
    r"((data )?sources?|notes?|quelle|fuente|fonte) ?:|(#|\*+|©|//) |```|copyright (©|\(c\)|\d)|"
    r"(report |last )?(generated|exported|printed|downloaded|prepared|created|updated|retrieved)"
    r"(:| (on|at|by|from|with)\b| \d|$)|\W*end of (the )?(file|report|data|export|table|list)\b|"
    r"\(?\d+ (rows?|records?)\b|page \d+ of \d+$",
    re.IGNORECASE,
)
# Subtotals are labelled in one of the first columns.
_LABEL_COLUMNS = 3
# After this many labels that do not add up, they are names such as "Colgate Total".
_MAX_MISSES = 20
# A column with this many words in a usual cell is free text, where any remark may be data.
_TEXT_WORDS = 4
# Words cannot be data in a column with more than this share of numbers or dates.
_MOSTLY_VALUES = 0.9


def is_remark(cell: str) -> bool:
    return bool(_REMARK.match(cell.strip()))


class Footer:
    """Finds totals, subtotals and notes. It is given every piece of a table, in order."""

    def __init__(self, read: Callable[[], Iterator[pa.Table]], notes: list[Note]) -> None:
        self._totals, self._notes = Totals(read), notes
        self._position = self._misses = 0
        self._last_row: list[str] = []
        self._has_subtotals = False

    def subtotals(self, table: pa.Table) -> list[int]:
        """The rows of a piece that are labelled as subtotals, and add up."""
        found = []
        for at in _labelled_subtotal(table).tolist() if self._misses < _MAX_MISSES else ():
            if self._misses >= _MAX_MISSES:
                break
            row = _row(table, at)
            label = next((cell for cell in row if re.match(SUBTOTAL, cell)), "")
            if label and self._adds_up(table, at, label):
                found.append(at)
                self._has_subtotals = True
                self._notes.append(Note("subtotal_rows", 1, examples=(label,)))
                continue
            self._misses += 1
            if self._has_subtotals:
                self._notes.append(Note("possible_total", 1, examples=(label,)))
        self._position += len(table)
        self._last_row = _row(table, len(table) - 1) if len(table) else self._last_row
        return found

    def ending(self, table: pa.Table) -> list[int]:
        """The subtotals, totals and notes of the last piece, which has all the recent rows."""
        start = len(table)
        while start > max(1, len(table) - MAX_FOOTER_ROWS) and _may_end(table, start - 1):
            start -= 1
        found = self.subtotals(table.slice(0, start))
        recent, tail = table.slice(0, start).slice(max(0, start - RECENT_ROWS)), table.slice(start)
        labels = [_label(_row(tail, at)) for at in range(len(tail))]
        totals = [at for at in range(len(tail)) if self._is_total(tail, at, recent)]
        # Notes come after all the data.
        end = len(tail)
        while end and (end - 1 in totals or _is_note(_row(tail, end - 1), recent)):
            end -= 1
        skipped = self.skip(tail, sorted({*totals, *range(end, len(tail))}))
        for at, label in enumerate(labels[:end]):
            row = _row(tail, at)
            if label and at not in totals and any(map(is_figure, row)) and _is_new(row, recent):
                self._notes.append(Note("possible_total", 1, examples=(label,)))
        return found + [start + at for at in skipped]

    def skip(self, table: pa.Table, rows: list[int]) -> list[int]:
        """The same rows, which are now noted as the footer."""
        if rows:
            starts = first_cells(_row(table, at) for at in rows[:MAX_EXAMPLES])
            self._notes.append(Note("footer_rows", len(rows), examples=starts))
        return rows

    def _is_total(self, tail: pa.Table, at: int, recent: pa.Table) -> bool:
        row = _row(tail, at)
        if label := _label(row):
            likely = bool(re.match(SUBTOTAL, label)) or _is_new(row, recent)
        else:
            likely = _exceeds(tail.slice(at, 1), recent)
        return likely and self._adds_up(tail, at, label)

    def _adds_up(self, table: pa.Table, at: int, label: str) -> bool:
        above = _row(table, at - 1) if at else self._last_row
        position, row = self._position + at, _row(table, at)
        return bool(above) and self._totals.adds_up(position, row, above, label)


def _row(table: pa.Table, at: int) -> list[str]:
    values = (column[at].as_py() for column in table.columns)
    return ["" if value is None else str(value).strip() for value in values]


def _labelled_subtotal(table: pa.Table) -> Ints:
    found = np.zeros(len(table), dtype=bool)
    for column in filter(is_text, table.columns[:_LABEL_COLUMNS]):
        if any(map(_mentions_total, column.chunks)):
            found |= matches(column, SUBTOTAL)
    return np.flatnonzero(found)


def _mentions_total(cells: pa.Array) -> bool:
    """A search of the raw bytes, which spares nearly every column the regular expression."""
    text = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    words = (b"tota", b"Tota", b"TOTA", b"wischensumme", b"rgebnis", "小".encode())
    # Looking for one byte is many times quicker than looking for a word.
    return any(word[0] in text and word[-1] in text and word in text for word in words)


def _label(row: Sequence[str]) -> str:
    return next((cell for cell in row if cell and is_summary_label(cell)), "")


def _may_end(table: pa.Table, at: int) -> bool:
    """Whether a row is labelled as a total, is mostly empty, or has lost its name."""
    row, above = _row(table, at), _row(table, at - 1)
    if _label(row) or sum(map(bool, row)) <= len(row) / 2:
        return True
    words = (not is_value(over) for cell, over in zip(row, above, strict=True) if over and not cell)
    return all(is_value(cell) for cell in row if cell.strip("-")) and (not row[0] or any(words))


def _is_new(row: list[str], recent: pa.Table) -> bool:
    """Whether a row's label is not one of its column's levels, as the grade "Average" is."""
    label = _label(row)
    return label not in map(str.strip, texts_of(recent.column(row.index(label))).to_pylist())


def _exceeds(row: pa.Table, recent: pa.Table) -> bool:
    """Whether a row of numbers alone has one above all of the recent ones, as a sum would."""
    cells = _row(row, 0)
    filled = [at for at, cell in enumerate(cells) if cell.strip("-")]
    return all(is_value(cells[at]) for at in filled) and any(
        (abs(numbers_of(row[at])) > np.fmax.reduce(abs(numbers_of(recent[at])), initial=0)).any()
        for at in filled[:3]
    )


def _is_note(row: list[str], recent: pa.Table) -> bool:
    """Whether a mostly empty row starts with words that its column could not hold as data."""
    filled = [at for at, cell in enumerate(row) if cell]
    if not filled or len(filled) > len(row) / 2:
        return False
    text = row[filled[0]]
    cells = [cell for cell in texts_of(recent.column(filled[0])).to_pylist() if cell]
    words = [len(cell.split()) for cell in cells] or [0]
    if median(words) >= _TEXT_WORDS or any(map(is_remark, cells)) or text in cells:
        return False
    if is_remark(text):
        # A name may start with a mark such as *, and then has its figures beside it.
        return text[0].isalpha() or not any(map(is_value, row))
    if filled != [0] or is_value(text) or text.lower() in MISSING_WORDS:
        return False
    among_values = sum(map(is_value, cells)) > _MOSTLY_VALUES * len(cells)
    sentence = text.endswith(".") and len(text.split()) >= max(words) + 3
    return sentence or (among_values and " " in text)
