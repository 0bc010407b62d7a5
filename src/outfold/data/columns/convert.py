"""Type inference and conversion of one column: by a schema, by `--types`, or by guessing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.core.settings.data import ColumnType
from outfold.core.stats import sample_positions
from outfold.data.columns.base import ParsedColumn, ParseOptions, TypedColumn
from outfold.data.columns.cells import (
    FEW_LEVELS,
    MISSING_MARKERS,
    MISSING_WORDS,
    Distinct,
    as_text,
    is_text,
    matches,
    simplified,
)
from outfold.data.columns.date_columns import read_dates
from outfold.data.columns.durations import DURATION, TIME_OF_DAY, read_durations, read_times_of_day
from outfold.data.columns.fast_paths import fast_instants, fast_numbers
from outfold.data.columns.number_columns import number_share, read_numbers
from outfold.data.columns.numbers import parse_numbers
from outfold.data.columns.special_numbers import blank_missing, detect_numeric_dates, with_size
from outfold.data.columns.words import read_booleans, read_words, word_type
from outfold.data.notes import MAX_ROWS
from outfold.data.schema import ColumnFormat

# Shorter chunks are joined, as each has a fixed cost.
_CHUNK_ROWS = 8192
# From this many rows, a sample is quicker than hashing every cell to tell that none repeats.
_SAMPLED_FROM = 200_000
_STRINGS = ("identifier", "text")
_PARSERS = {
    None: [read_durations, read_numbers, read_dates, read_booleans, read_times_of_day],
    "number": [read_durations, read_times_of_day, read_numbers],
    "datetime": [read_dates],
    "boolean": [read_booleans],
}
_BY_UNIT = {DURATION: read_durations, TIME_OF_DAY: read_times_of_day}


def convert(name: str, cells: pa.ChunkedArray, options: ParseOptions) -> TypedColumn:
    """With a known format, no value depends on another cell, except through `options.settled`."""
    known, given = options.known, cells.type
    kind, declared = known.type if known else options.kind, pa.types.is_dictionary(given)
    given = given.value_type if declared else given
    cells = _in_long_chunks(simplified(cells))
    kind = kind or ("boolean" if pa.types.is_boolean(given) else "category" if declared else None)
    options = replace(options, kind=kind)
    distinct = None
    parsed = fast_numbers(cells, given, options) if kind in (None, "number") else None
    if not parsed and kind in (None, "datetime"):
        parsed = fast_instants(cells, given, options)
    if not parsed:
        kind = kind or _evident_strings(name, cells, options)
        distinct = Distinct.of(name, cells, repeating=kind not in _STRINGS)
        parsed = _parse(distinct, replace(options, kind=kind))
    column = _counted(name, cells, parsed, distinct)
    if column.format.type == "number":
        blank_missing(column, options.missing, given)
    column.format = known or _learn_format(column, cells.type, options.guessing)
    _count_missing(column, options)
    if column.format.codes:
        column.note("missing_code", np.flatnonzero(np.isin(column.values, column.format.codes)))
    return column


def _learn_format(column: TypedColumn, given: pa.DataType, guessing: bool) -> ColumnFormat:
    if column.format.type == "number" and guessing and column.format.unit not in _BY_UNIT:
        detect_numeric_dates(column)
    form = column.format
    if form.type == "number":
        form = with_size(form, column.values)
    words = (word for n in column.notes if n.code == "missing_words" for word in n.examples)
    tests = {"bool": pa.types.is_boolean, "int": pa.types.is_integer, "float": pa.types.is_floating}
    given_as = next((name for name, test in tests.items() if form.levels and test(given)), None)
    return replace(form, gaps=(*form.gaps, *words), given_as=given_as)


def _counted(
    name: str, cells: pa.ChunkedArray, parsed: ParsedColumn, distinct: Distinct | None
) -> TypedColumn:
    """From masks to notes and evidence. The masks cover the distinct cells, or else the rows."""

    def by_row(chosen: Ints) -> Ints:
        return chosen[distinct.codes] if distinct else chosen

    def text(row: int) -> str:
        if distinct:
            return str(distinct.texts[distinct.codes[row]].as_py())
        return str(as_text(cells.slice(row, 1).combine_chunks())[0].as_py())

    column = TypedColumn(name, parsed.values, parsed.format, parsed.fault)
    for code, chosen in parsed.notes.items():
        if chosen.any():
            rows = np.flatnonzero(by_row(chosen))
            shown = distinct.spellings(chosen) if distinct else map(text, rows[:MAX_ROWS])
            column.note(code, rows, shown)
    counts, masks = column.evidence.counts, dict(parsed.evidence)
    counts["rows", ""] = len(cells)
    blank = distinct.cells(distinct.blank) if distinct else cells.null_count
    counts["filled", ""] = len(cells) - blank
    if "unreadable" in parsed.notes:
        masks["unreadable", ""] = parsed.notes["unreadable"]
    for key, chosen in masks.items():
        if count := distinct.cells(chosen) if distinct else int(np.count_nonzero(chosen)):
            counts[key] = count
            if key[0] != "shows":
                row = int(by_row(chosen).argmax())
                column.evidence.examples[key] = text(row), row
    return column


def _count_missing(column: TypedColumn, options: ParseOptions) -> None:
    """Whether the column has a value, and if not, which new words stand in the values' place."""
    evidence = column.evidence
    if not (pd.isna(column.values[0]) and pd.isna(column.values).all()):
        evidence.counts["valued", ""] = 1
        return
    usual = column.format.gaps + options.missing
    for note in column.notes:
        for word in note.examples:
            if word not in usual and word.lower() in MISSING_WORDS - MISSING_MARKERS:
                evidence.counts["new_missing", ""] = note.count
                evidence.examples.setdefault(("new_missing", ""), (word, note.rows[0] - 1))


def _in_long_chunks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The wider a file, the fewer rows in a block of it, and each chunk has a fixed cost."""
    if cells.num_chunks == 1:
        return cells
    # Taking rows joins the chunks too, and a plain string array holds only 2 GiB.
    if is_text(cells) and cells.nbytes >= 2**31:
        return cells.cast(pa.large_string())
    short = len(cells) < _CHUNK_ROWS * cells.num_chunks
    return pa.chunked_array([cells.combine_chunks()]) if short else cells


def _evident_strings(name: str, cells: pa.ChunkedArray, options: ParseOptions) -> ColumnType | None:
    """The type of a long column, if a sample shows that its words hardly ever repeat."""
    if len(cells) < _SAMPLED_FROM or pc.count_distinct(cells.slice(0, 100)).as_py() < 100:
        return None
    # If a twentieth of the rows were repeats, about twenty of them would meet in this many.
    size = int(20 * len(cells) ** 0.5)
    sample = Distinct.of(name, cells.take(sample_positions(len(cells), size, 0)))
    if len(sample.texts) < size:
        return None
    parsed = _parse(sample, options)
    plain = parsed.format.type in _STRINGS and "mixed_column" not in parsed.notes
    return parsed.format.type if plain else None


def _parse(column: Distinct, options: ParseOptions) -> ParsedColumn:
    """By the first parser that accepts the column, among those of its type, or else as words."""
    known, kind = options.known, options.kind
    parsers = _PARSERS.get(kind, [])
    if known and kind == "number":
        parsers = [_BY_UNIT.get(known.unit, read_numbers)]
    for parser in parsers:
        if parsed := parser(column, options):
            return parsed
    parsed = read_words(column, kind or word_type(column), options)
    if kind:
        return parsed
    _, filled = column.split(options.missing)
    if filled.sum() > FEW_LEVELS and number_share(column, filled) >= 0.5:
        numbers = parse_numbers(column.texts)
        worded = ~numbers.readable | (numbers.units != "")
        parsed.notes["mixed_column"] = filled & worded & ~matches(column.texts, r"^\d+$")
    return parsed
