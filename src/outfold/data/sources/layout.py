"""Where the table is on a sheet or in a text file: below any titles, and above any totals."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from outfold.core.errors import InputError, listing
from outfold.data.columns.cells import MISSING_WORDS
from outfold.data.names import fold, header_names
from outfold.data.notes import MAX_EXAMPLES, Note
from outfold.data.sources.batch import Request

Row = Sequence[str]

# The rows that are looked at, and how far down the header may be found unasked.
HEAD_ROWS = 120
_MAX_TITLE_ROWS = 50
# A column is typed if this share of its cells are numbers or dates, which allows for a footer.
_TYPED_SHARE = 0.8
_VALUE = re.compile(r"[-+−($€£ ]*[.,]?\d[\d\s.,:/'TZeE+-]*[%)€]?")
_UNIT = re.compile(
    r"%|‰|[$€£¥]|°[CF]?|\S*[^\W\d][23]?/[^\W\d]\S*|"
    r"(in )?([kmcµμnd]?(m[23²³]?|g|l|s)|[kmg]?(wh?|pa|hz|b|j|v)|hpa|ma|k|t|h|hrs?|min|sec|ft|in|mi|"
    r"lbs?|oz|ha|mph|rpm|psi|bar|ppm|ppb|kcal|deg ?[cf]?|pcs|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|"
    r"(year|yr|month|week|day|hour|minute|second|unit|euro|dollar|degree|gram|tonne)s?|percent|"
    r"count|met(er|re)s|y{2,4}[-/.]mm[-/.]dd.*|dd[-/.]mm[-/.]y+|mm[-/.]dd[-/.]y+|hh:mm.*)",
    re.IGNORECASE,
)
# Words in brackets may be any unit, but a lone letter such as (D) marks a withheld figure.
_BRACKETED = re.compile(r"[(\[](?=.*[^\W\d]).{2,}[)\]]")
# What survey tools write below each question.
_ANSWER = re.compile(r"(open-ended )?(response|answer|antwort|réponse|respuesta|resposta)", re.I)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    # The position of the first row of data.
    start: int
    # The header as written, if a row that repeats it cannot be data.
    header: Row = ()


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, rather than a name."""
    return bool(_VALUE.fullmatch(cell))


def find_layout(head: Sequence[Row], width: int, request: Request) -> Layout:
    """The header among the first rows, which are stripped, and padded to the table's width."""
    named = request.settings.header_row
    if named == 0:
        return Layout([f"column_{position + 1}" for position in range(width)], 0)
    if named and named > len(head):
        raise InputError(f"--header-row is {named}, but there are only {len(head)} rows.")
    filled = [row for row in head if any(row)]
    typed = _typed_columns(filled[max(1, len(filled) // 2) :], width)
    at = named - 1 if named else known_header(head, request)
    if at is None:
        at = _guess_header(head, typed)
        _refuse_data_as_header(head[at], typed)
    if at:
        request.notes.append(Note("title_rows", at, examples=first_cells(head[:at])))
    start = at + 1
    if not named and (note := _below_header(head[start:], typed)):
        request.notes.append(note)
        start += note.count
    header = head[at] if _stands_out(head[at], head[start:], typed) else ()
    return Layout(header_names(head[at], request.known), start, header)


def first_cells(rows: Iterable[Row]) -> tuple[str, ...]:
    return tuple(next(cell for cell in row if cell) for row in rows if any(row))[:MAX_EXAMPLES]


def _is_word(cell: str) -> bool:
    # Marks such as ** stand for a figure that is withheld.
    return bool(cell.strip("*-–—.?_ ")) and not is_value(cell) and cell.lower() not in MISSING_WORDS


def _typed_columns(below: Sequence[Row], width: int) -> list[int]:
    """Columns of numbers or dates, above which a name stands out. Some hundreds are enough."""
    typed = []
    for at in range(min(width, 300)):
        cells = [row[at] for row in below if row[at] and row[at].lower() not in MISSING_WORDS]
        if cells and sum(map(is_value, cells)) >= _TYPED_SHARE * len(cells):
            typed.append(at)
    return typed


def known_header(head: Sequence[Row], request: Request) -> int | None:
    """The first row that has most of the names that a model expects."""
    known = {fold(name) for name in request.known}
    for at, row in enumerate(head[:_MAX_TITLE_ROWS] if known else ()):
        if len(known.intersection(map(fold, row))) > len(known) / 2:
            return at
    return None


def _guess_header(head: Sequence[Row], typed: list[int]) -> int:
    used = [at for at in range(len(head[0])) if any(row[at] for row in head)]

    def complete(row: Row) -> bool:
        # pandas and R leave the first column, their row names, without a name.
        cells = [row[at] for at in used]
        return any(cells) and all(cells[1:]) and len(set(cells)) == len(cells)

    def naming(row: Row) -> bool:
        return complete(row) and all(_is_word(row[at]) for at in typed if at != used[0] or row[at])

    top = head[:_MAX_TITLE_ROWS]
    wide = [complete(row) or 2 * sum(map(bool, row)) > len(used) for row in top]
    if not any(wide):
        return next((at for at, row in enumerate(top) if any(row)), 0)
    first = wide.index(True)
    if not typed:
        return first
    # A row of group names, or details of the export, may be as wide as the header below it.
    for at in range(first, min(first + 10, len(top) - 1)):
        set_off = at > first and not any(top[at - 1])
        if naming(top[at]) and (at == first or set_off or not complete(top[first])):
            return at + (top[at][0].startswith("# ") and naming(top[at + 1]))
        # Nothing below a row of data is the header.
        if at > first and all(top[at]) and all(is_value(top[at][each]) for each in typed):
            break
    # A header with many unnamed columns is narrower than the data below it.
    is_data = not any(_is_word(top[first][at]) for at in typed)
    return first - 1 if first and is_data and sum(map(bool, top[first - 1])) > 1 else first


def _refuse_data_as_header(header: Row, typed: list[int]) -> None:
    cells = [header[at] for at in typed if header[at]]
    if not cells or not all(map(is_value, cells)):
        return
    # Years, wavelengths and pandas' 0, 1, 2 are names: they run in order.
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        runs = len(cells) > 2 and cells == sorted(set(cells))
    else:
        ordered = sorted(set(numbers))
        counts = ordered == list(range(len(ordered))) or all(1900 <= x <= 2100 for x in numbers)
        runs = numbers in (ordered, ordered[::-1]) and (len(numbers) > 5 or counts)
    if not runs:
        raise InputError(
            f"The first row ({listing(header, 4)}) looks like data, not column names. Add a "
            "header, or pass --header-row 0 if there is none, or --header-row 1 if this is it."
        )


def _stands_out(header: Row, below: Sequence[Row], typed: list[int]) -> bool:
    """Whether some name could not be a value of its column, as 0 and 1, or A and B, could."""
    others = [row for row in below if row != header]
    return len(header) > 1 and any(
        _is_word(name) and (at in typed or (len(name) > 2 and all(r[at] != name for r in others)))
        for at, name in enumerate(header)
    )


def _below_header(rows: Sequence[Row], typed: list[int]) -> Note | None:
    """The first rows below the header, if they belong to it."""
    if len(rows) < 2 or any(map(is_value, rows[0])):
        return None
    row, below = rows[0], [each for each in rows[1:] if any(each)]
    examples = tuple(dict.fromkeys(filter(None, row)))[:MAX_EXAMPLES]
    # Qualtrics writes the questions, and then their codes.
    if all(cell.startswith('{"ImportId":') for cell in rows[1]):
        return Note("second_header", 2, examples=examples)
    # A word that comes again in its column is one of its values.
    new = [
        at for at, cell in enumerate(row) if _is_word(cell) and all(r[at] != cell for r in below)
    ]
    nameless = any(not cell and all(r[at] for r in below) for at, cell in enumerate(row))
    answers = [at for at in new if _ANSWER.fullmatch(row[at])]
    if answers and (nameless or len(answers) > 1):
        return Note("second_header", 1, examples=examples)
    if _are_units(row, new, typed):
        return Note("units_row", 1, examples=examples)
    return None


def _are_units(row: Row, new: list[int], typed: list[int]) -> bool:
    """Units above the columns of numbers. Any other word may be a remark in place of a number."""
    words = [at for at in typed if _is_word(row[at])]
    known = [at for at in words if _UNIT.fullmatch(row[at].strip("()[]"))]
    units = [at for at in words if at in known or _BRACKETED.fullmatch(row[at])]
    if not words or not set(words) <= set(new):
        return False
    if not any(_is_word(cell) for at, cell in enumerate(row) if at not in typed):
        all_differ = len({row[at] for at in words}) == len(typed) > 2
        return all_differ or 2 * len(units) >= len(words)
    # Beside what may be a name, it takes several units that differ, and one that can be nothing
    # else: "Ashby,(S),(L)" and "Ashby,(closed),(moved)" are data.
    marks = {row[at].strip("()[]") for at in known}
    sure = any(len(mark) > 1 or not mark.isalpha() for mark in marks)
    return sure and units == words and len({row[at] for at in units}) > 1
