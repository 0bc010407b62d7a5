"""One column, from cells to typed values: as a schema says, as the user says, or as guessed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.core.settings.reading import ColumnType
from outfold.core.stats import sample_positions
from outfold.data.columns import durations, times_of_day
from outfold.data.columns.amounts import number_share, read_numbers
from outfold.data.columns.cells import (
    GAP_MARKS,
    GAP_WORDS,
    Distinct,
    as_text,
    is_text,
    matches,
    simplified,
)
from outfold.data.columns.date_orders import read_dates
from outfold.data.columns.evidence import Evidence
from outfold.data.columns.numbers import parse_numbers
from outfold.data.columns.outcome import Converted, Outcome, Style, note_of
from outfold.data.columns.review import finite, measured, noticing_codes, numbered_dates
from outfold.data.columns.short_cuts import quick_instants, quick_numbers
from outfold.data.columns.words import read_booleans, read_categories, read_strings, word_type
from outfold.data.limits import MAX_CELL_BYTES, oversized_cell
from outfold.data.notes import MAX_ROWS, Note
from outfold.data.schema import ColumnFormat

_CHUNK_ROWS = 8192
_STRINGS = ("identifier", "text")
_READERS = {"number": read_numbers, "datetime": read_dates, "boolean": read_booleans}
_BY_UNIT = {
    durations.UNIT: durations.read_durations,
    times_of_day.UNIT: times_of_day.read_times_of_day,
}


def convert(
    name: str,
    cells: pa.ChunkedArray,
    style: Style,
    known: ColumnFormat | None = None,
    wanted: ColumnType | None = None,
) -> Converted:
    """With a `known` format, no value depends on another cell, except through `style.settled`."""
    kind, given = known.type if known else wanted, cells.type
    declared = pa.types.is_dictionary(given)
    given = given.value_type if declared else given
    cells = _in_long_chunks(simplified(cells))
    if kind is None and pa.types.is_boolean(cells.type):
        kind = "boolean"
    elif kind is None and declared:
        kind = "category"
    outcome, column = None, None
    if kind in (None, "number"):
        outcome = quick_numbers(cells, given, known, style, guessing=kind is None)
    if kind in (None, "datetime"):
        outcome = outcome or quick_instants(cells, given, known, style)
    if not outcome:
        outcome, column = _by_spelling(name, cells, style, known, kind)
    result = _counted(name, cells, outcome, column)
    if result.format.type == "number":
        result = finite(name, result, style)
    result = replace(result, format=known) if known else _learnt(name, cells, result, kind)
    _count_gaps(result, style)
    return noticing_codes(name, result)


def _learnt(
    name: str, cells: pa.ChunkedArray, result: Converted, kind: ColumnType | None
) -> Converted:
    if result.format.type == "number" and kind is None and result.format.unit not in _BY_UNIT:
        result = numbered_dates(name, result)
    if result.format.type == "number":
        result = measured(result)
    form = result.format
    words = tuple(
        word for note in result.notes if note.code == "missing_words" for word in note.examples
    )
    given_as = _python_type(cells.type) if form.levels else None
    return replace(result, format=replace(form, gaps=form.gaps + words, given_as=given_as))


def _counted(
    name: str, cells: pa.ChunkedArray, outcome: Outcome, column: Distinct | None
) -> Converted:
    """From masks to notes and evidence. The masks cover the column's spellings, or else rows."""

    def by_row(chosen: Ints) -> Ints:
        return chosen[column.codes] if column else chosen

    def texts(rows: Ints) -> list[str]:
        if column:
            return column.texts.take(column.codes[rows]).to_pylist()
        return [_text(cells, row) for row in rows]

    notes: list[Note] = []
    for code, chosen in outcome.marks.items():
        if chosen.any():
            rows = np.flatnonzero(by_row(chosen))
            shown = column.spellings(chosen, MAX_ROWS) if column else texts(rows[:MAX_ROWS])
            notes += note_of(code, name, rows, shown)
    evidence = Evidence()
    evidence.counts["rows", ""] = len(cells)
    filled = column.cells(~column.blank) if column else len(cells) - cells.null_count
    evidence.counts["filled", ""] = filled
    signs = dict(outcome.signs)
    if "unreadable" in outcome.marks:
        signs["unreadable", ""] = outcome.marks["unreadable"]
    for key, chosen in signs.items():
        if count := column.cells(chosen) if column else int(np.count_nonzero(chosen)):
            evidence.counts[key] = count
            if key[0] != "shows":
                row = int(by_row(chosen).argmax())
                evidence.examples[key] = texts(np.array([row]))[0], row
    return Converted(outcome.values, outcome.format, tuple(notes), evidence, outcome.fault)


def _text(cells: pa.ChunkedArray, row: int) -> str:
    if is_text(cells):
        return str(cells[row].as_py())
    return str(as_text(cells.slice(row, 1).combine_chunks())[0].as_py())


def _count_gaps(result: Converted, style: Style) -> None:
    evidence = result.evidence
    if not all(pd.isna(part).all() for part in (result.values[:8], result.values)):
        evidence.counts["valued", ""] = 1
        return
    usual = result.format.gaps + style.missing
    for note in result.notes:
        for word in note.examples:
            if word not in usual and word.lower() in GAP_WORDS - GAP_MARKS:
                evidence.counts["new_gap", ""] = note.count
                evidence.examples.setdefault(("new_gap", ""), (word, note.rows[0] - 1))


def _in_long_chunks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The wider a file, the fewer rows in a block of it, and each chunk has a fixed cost."""
    if cells.num_chunks == 1:
        return cells
    # Taking rows joins the chunks too, and a plain string array holds only 2 GiB.
    if is_text(cells) and cells.nbytes >= 2**31:
        return cells.cast(pa.large_string())
    short = len(cells) < _CHUNK_ROWS * cells.num_chunks
    return pa.chunked_array([cells.combine_chunks()]) if short else cells


def _by_spelling(
    name: str,
    cells: pa.ChunkedArray,
    style: Style,
    known: ColumnFormat | None,
    kind: ColumnType | None,
) -> tuple[Outcome, Distinct]:
    if is_text(cells) and (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL_BYTES:
        raise oversized_cell(f"Column {name!r}")
    kind = kind or _evident_strings(name, cells, style)
    column = Distinct.of(name, cells, repeating=kind not in _STRINGS)
    return _read_as(column, kind, known, style) if kind else _guess(column, style), column


def _evident_strings(name: str, cells: pa.ChunkedArray, style: Style) -> ColumnType | None:
    """The type of a long column, if a sample shows that its words hardly ever repeat."""
    if len(cells) < 200_000 or pc.count_distinct(cells.slice(0, 100)).as_py() < 100:
        return None
    # If a twentieth of the rows were repeats, about twenty of them would meet in this many.
    size = int(20 * len(cells) ** 0.5)
    rows = sample_positions(len(cells), size, 0)
    sample = Distinct.of(name, cells.take(rows))
    if len(sample.texts) < size:
        return None
    outcome = _guess(sample, style)
    plain = outcome.format.type in _STRINGS and "mixed_column" not in outcome.marks
    return outcome.format.type if plain else None


def _read_as(
    column: Distinct, kind: ColumnType, known: ColumnFormat | None, style: Style
) -> Outcome:
    reader = _BY_UNIT.get(known.unit) if known else None
    if not known and kind == "number":
        if outcome := durations.read_durations(column, None, style, guessing=False):
            return outcome
        reader = times_of_day.read_times_of_day if times_of_day.is_time_of_day(column) else None
    reader = reader or _READERS.get(kind)
    if reader and (outcome := reader(column, known, style, guessing=False)):
        return outcome
    if kind == "category":
        return read_categories(column, known, style, guessing=False)
    return read_strings(column, kind, style)


def _guess(column: Distinct, style: Style) -> Outcome:
    for reader in (durations.read_durations, *_READERS.values(), times_of_day.read_times_of_day):
        if outcome := reader(column, None, style, guessing=True):
            return outcome
    kind = word_type(column)
    if kind == "category":
        outcome = read_categories(column, None, style, guessing=True)
    else:
        outcome = read_strings(column, kind, style)
    filled = ~column.blank & ~column.gaps(GAP_WORDS, style.missing)
    if filled.sum() > 12 and number_share(column, filled) >= 0.5:
        parsed = parse_numbers(column.texts)
        worded = ~parsed.readable | (parsed.units != "")
        outcome.marks["mixed_column"] = filled & worded & ~matches(column.texts, r"^\d+$")
    return outcome


def _python_type(kind: pa.DataType) -> str | None:
    tests = {"bool": pa.types.is_boolean, "int": pa.types.is_integer, "float": pa.types.is_floating}
    return next((name for name, test in tests.items() if test(kind)), None)
