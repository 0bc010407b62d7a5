"""One column, from cells to typed values: as a schema says, as the user says, or as guessed."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.arrays import Floats, Ints
from outfold.settings.reading import ColumnType
from outfold.tables.columns.cells import (
    GAP_MARKS,
    GAP_WORDS,
    Distinct,
    is_numeric,
    is_text,
    matches,
    simplified,
)
from outfold.tables.columns.dates import dates_from_numbers, read_dates
from outfold.tables.columns.numbers import EXACT_BELOW, number_share, parse_numbers, read_numbers
from outfold.tables.columns.outcome import Outcome, Style
from outfold.tables.columns.plain import has_fractions, plain_instants, plain_numbers
from outfold.tables.columns.words import read_booleans, read_categories, read_strings, word_type
from outfold.tables.limits import MOST_CELL_BYTES, oversized_cell
from outfold.tables.notes import MOST_EXAMPLES, MOST_ROWS, Note
from outfold.tables.schema import ColumnFormat

# Above this share of unreadable cells, a column has not got its type any more.
MOST_UNREADABLE = 0.2
_FEWEST_TO_JUDGE = 5

_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha|datetime|timestamp)($|[\W_])|ed_(at|on)$)|[a-z]Date$"
)
_READERS = {"number": read_numbers, "datetime": read_dates, "boolean": read_booleans}
_CONTENT = {"number": "numbers", "datetime": "dates", "boolean": "true or false"}


@dataclass(frozen=True)
class Converted:
    values: Any
    format: ColumnFormat
    notes: tuple[Note, ...] = ()
    # Why the values cannot be used, and what to do.
    fault: str | None = None


def convert(
    name: str,
    cells: pa.ChunkedArray,
    style: Style,
    known: ColumnFormat | None = None,
    wanted: ColumnType | None = None,
) -> Converted:
    kind = known.type if known else wanted
    declared = pa.types.is_dictionary(cells.type)
    cells = simplified(cells)
    if kind is None and pa.types.is_boolean(cells.type):
        kind = "boolean"
    elif kind is None and declared:
        kind = "category"
    result = _short_cut(name, cells, style, known, kind) or _by_spelling(
        name, cells, style, known, kind
    )
    if result.format.type == "number":
        result = _finite(name, result, style)
        if kind is None:
            result = _numbered_dates(name, result)
    elif result.format.levels and not is_text(cells):
        result = replace(result, format=replace(result.format, given_as=_python_type(cells.type)))
    if known:
        return _noticing_blank(name, replace(result, format=known), style)
    words = tuple(
        word for note in result.notes if note.code == "missing_words" for word in note.examples
    )
    return replace(result, format=replace(result.format, gaps=result.format.gaps + words))


def _noticing_blank(name: str, result: Converted, style: Style) -> Converted:
    """A word such as "unknown" may mark a gap, but it cannot newly take a whole column's place."""
    rows = len(result.values)
    if (
        result.fault
        or rows < _FEWEST_TO_JUDGE
        or not pd.isna(result.values[:_FEWEST_TO_JUDGE]).all()
    ):
        return result
    if not pd.isna(result.values).all():
        return result
    usual = result.format.gaps + style.missing
    for note in result.notes:
        new = [
            word
            for word in note.examples
            if word not in usual and word.lower() in GAP_WORDS - GAP_MARKS
        ]
        if new and note.count > rows / 2:
            fault = (
                f"Column {name!r} should hold {_CONTENT.get(result.format.type, 'values')}, but holds "
                f"only text, such as {new[0]!r}. Correct it or, if that marks a gap, name it with --missing."
            )
            return replace(result, fault=fault)
    return replace(result, notes=(*result.notes, Note("all_missing", rows, name)))


def _short_cut(
    name: str,
    cells: pa.ChunkedArray,
    style: Style,
    known: ColumnFormat | None,
    kind: ColumnType | None,
) -> Converted | None:
    if kind in (None, "number"):
        if is_numeric(cells) and (kind or not _has_long_integers(cells)):
            return _numbers(_own(cells.cast(pa.float64(), safe=False).to_numpy()))
        plain = is_text(cells) and not _points_in_doubt(cells, style, known)
        if plain and (found := plain_numbers(cells, guessing=kind is None)):
            values, gaps = found
            words = [cells[row].as_py() for row in gaps[:MOST_ROWS]]
            return _numbers(values, _note("missing_words", name, gaps, words))
    if kind in (None, "datetime"):
        if pa.types.is_timestamp(cells.type) and not style.missing:
            return Converted(_own(cells.to_numpy()), ColumnFormat("datetime"))
        if is_text(cells) and not style.missing and (instants := plain_instants(cells)) is not None:
            return Converted(_own(instants), ColumnFormat("datetime"))
    return None


def _numbers(values: Floats, notes: tuple[Note, ...] = ()) -> Converted:
    decimal = "." if has_fractions(values) else None
    return Converted(values, ColumnFormat("number", decimal=decimal), notes)


def _own(values: Floats) -> Floats:
    """Arrow lends its memory read-only, and that may be the caller's own DataFrame."""
    return values if values.flags.writeable else values.copy()


def _has_long_integers(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(cells.type):
        return False
    return any(abs(end or 0) >= EXACT_BELOW for end in pc.min_max(cells).as_py().values())


def _points_in_doubt(cells: pa.ChunkedArray, style: Style, known: ColumnFormat | None) -> bool:
    marks = (style.decimal, style.table_mark, known.decimal if known else None)
    if style.decimal == "." or not ("," in marks or style.points_in_doubt):
        return False
    return bool(pc.any(pc.match_substring(cells, ".")).as_py())


def _by_spelling(
    name: str,
    cells: pa.ChunkedArray,
    style: Style,
    known: ColumnFormat | None,
    kind: ColumnType | None,
) -> Converted:
    if is_text(cells) and (pc.max(pc.binary_length(cells)).as_py() or 0) > MOST_CELL_BYTES:
        raise oversized_cell(f"Column {name!r}")
    column = Distinct.of(cells)
    outcome = _read_as(column, kind, known, style) if kind else _guess(column, style)
    if not known:
        outcome.marks.pop("new_unit", None)
    fault = outcome.fault
    if known and not fault and "unreadable" in outcome.marks:
        fault = _type_lost(column, outcome)
    notes = tuple(
        note
        for code, chosen in outcome.marks.items()
        if chosen.any()
        for note in _note(
            code, name, np.flatnonzero(chosen[column.codes]), column.spellings(chosen, MOST_ROWS)
        )
    )
    return Converted(outcome.values, outcome.format, notes, fault and f"Column {name!r} {fault}")


def _read_as(
    column: Distinct, kind: ColumnType, known: ColumnFormat | None, style: Style
) -> Outcome:
    if kind in _READERS and (outcome := _READERS[kind](column, known, style, guessing=False)):
        return outcome
    if kind == "category":
        return read_categories(column, known, style, guessing=False)
    return read_strings(column, kind, style)


def _guess(column: Distinct, style: Style) -> Outcome:
    for reader in _READERS.values():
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


def _type_lost(column: Distinct, outcome: Outcome) -> str | None:
    unreadable = outcome.marks["unreadable"]
    bad, filled = column.cells(unreadable), column.cells(~column.blank)
    if bad <= MOST_UNREADABLE * filled:
        return None
    unit = f" in {outcome.format.unit}" if outcome.format.unit else ""
    return (
        f"should hold {_CONTENT[outcome.format.type]}{unit}, but {bad:,} of its {filled:,} cells "
        f"do not, such as {column.first(unreadable)}. Correct them, or name a word that marks a "
        "gap with --missing."
    )


def _finite(name: str, result: Converted, style: Style) -> Converted:
    """Blank the infinite values, and the numbers that the user has named as gaps."""
    values, notes = result.values, result.notes
    blanked = {"infinite": np.isinf(values)}
    if style.missing:
        named = parse_numbers(pa.array(style.missing, pa.string())).by_mark["."]
        blanked["missing_words"] = np.isin(values, named)
    for code, chosen in blanked.items():
        rows = np.flatnonzero(chosen)
        notes += _note(code, name, rows, [f"{value:g}" for value in values[rows[:MOST_ROWS]]])
        values[rows] = np.nan
    return replace(result, notes=notes)


def _numbered_dates(name: str, result: Converted) -> Converted:
    """45292 and 20240101 are dates under a name that says so. Under another, they only may be."""
    values, named = result.values, bool(_DATE_NAME.search(name))
    if not named and not all(_like_day_numbers(part) for part in (values[:100], values)):
        return result
    rows = np.flatnonzero(~np.isnan(values))
    instants = dates_from_numbers(values)
    years = instants[rows].astype("datetime64[Y]").astype(np.int64) + 1970
    if not len(rows) or years.min() < 1970 or years.max() > 2070:
        return result
    code = "numeric_dates" if named else "possible_dates"
    notes = result.notes + _note(code, name, rows, [f"{values[rows[0]]:.15g}"])
    return (
        Converted(instants, ColumnFormat("datetime"), notes)
        if named
        else replace(result, notes=notes)
    )


def _like_day_numbers(values: Floats) -> bool:
    """All within 2000 to 2035, as a spreadsheet counts days."""
    return bool(36_526 <= np.fmin.reduce(values) < np.fmax.reduce(values) < 49_675)


def _note(code: str, name: str, positions: Ints, spellings: Any) -> tuple[Note, ...]:
    if not len(positions):
        return ()
    examples = tuple(dict.fromkeys(spellings))[:MOST_EXAMPLES]
    rows = tuple((positions[:MOST_ROWS] + 1).tolist())
    return (Note(code, len(positions), name, examples, rows),)


def _python_type(kind: pa.DataType) -> str | None:
    tests = {"bool": pa.types.is_boolean, "int": pa.types.is_integer, "float": pa.types.is_floating}
    return next((name for name, test in tests.items() if test(kind)), None)
