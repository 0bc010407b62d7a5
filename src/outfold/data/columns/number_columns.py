"""A column of text as numbers: its unit, its decimal mark, and whether it holds numbers at all."""

import numpy as np
import pyarrow as pa

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.base import Key, ParsedColumn, ParseOptions
from outfold.data.columns.cells import FEW_LEVELS, Distinct, matches
from outfold.data.columns.decimal_marks import (
    EITHER_MARK,
    OTHER_MARK,
    POINT_CURRENCIES,
    assumed_mark,
    learn_decimal_mark,
)
from outfold.data.columns.durations import SECONDS_IN, parse_durations
from outfold.data.columns.numbers import (
    EXACT_BELOW,
    ParsedNumbers,
    is_symbol,
    learn_scale,
    needs_unit,
    on_one_scale,
    parse_numbers,
)
from outfold.data.schema import ColumnFormat, Spelling

_START = r"^[^a-zA-Z]*\d|^[A-Zk][A-Zr$.]{1,2} ?[-+(]?\d"
# With fewer numbers than this in a sample, a column is not parsed in full.
_MIN_SHARE = 0.3
_CODE = r"^0\d+$"


def read_numbers(column: Distinct, options: ParseOptions) -> ParsedColumn | None:
    """The column as numbers or, when guessing, None if it is something else."""
    if options.known:
        return _as_known(column, options.known, options)
    missing, filled = column.split(options.missing)
    guessing = options.guessing
    if guessing and (number_share(column, filled) < _MIN_SHARE or _are_codes(column, filled)):
        return None
    parsed = parse_numbers(column.texts)
    unit = _usual_unit(column, parsed, filled)
    bare = (parsed.units == "") & (not needs_unit(unit, None))
    numbers = filled & parsed.readable & (bare | (parsed.units == unit))
    mark, assumed = learn_decimal_mark(column, parsed, numbers, options, unit)
    values = parsed.by_mark[mark or "."] if options.decimal else parsed.read(mark == ",")
    values = _with_durations(np.where(numbers, values, np.nan), column, filled, unit)
    numbers = ~np.isnan(values)
    unparsed = filled & ~numbers
    if guessing and not _are_numbers(column, numbers, unparsed, unit):
        return None
    ambiguous = numbers & parsed.ambiguous
    in_doubt = not mark and ambiguous.any()
    fault = f"holds {column.first(ambiguous)}, {EITHER_MARK}" if in_doubt else None
    grouped = mark and numbers & ~parsed.only(OTHER_MARK[mark]) & column.has(OTHER_MARK[mark])
    form = ColumnFormat(
        "number",
        decimal=mark,
        unit=unit,
        gaps=column.spellings(unparsed & (column.counts > 1)) if guessing else (),
        spelling=Spelling(options.separator, grouped=bool(np.any(grouped))),
    )
    evidence = _shown(parsed, numbers)
    if unit == "%":
        values, form, scale = learn_scale(values, parsed.units == "%", column.counts, form, options)
        evidence |= scale
    notes = {
        "missing_words": missing,
        "formatted_numbers": numbers & (~parsed.plain | (ambiguous & (mark == ","))),
        "assumed_thousands": ambiguous & assumed,
        "unreadable": unparsed,
    }
    return ParsedColumn(values[column.codes], form, notes, evidence, fault)


def _as_known(column: Distinct, known: ColumnFormat, options: ParseOptions) -> ParsedColumn:
    """Each cell is read by itself, by what training learnt, or by what the whole file settled."""
    missing, filled = column.split(options.missing + known.gaps)
    parsed = parse_numbers(column.texts)
    # A currency may be formatting that the training file left out. A word may change the amount.
    units = pa.array(parsed.units, pa.string()).dictionary_encode()
    names, at = np.array(units.dictionary.to_pylist(), dtype=object), units.indices.to_numpy()
    symbols = is_symbol(names) & (not known.unit)
    new = filled & symbols[at]
    bare = (names == "") & (not needs_unit(known.unit, known))
    numbers = filled & parsed.readable & (symbols | bare | (names == known.unit))[at]
    ambiguous = numbers & parsed.ambiguous
    evidence = _shown(parsed, numbers)
    evidence |= {("unit", unit): new & (names == unit)[at] for unit in names[symbols]}
    by_comma = np.zeros(len(numbers), dtype=bool)
    # An ambiguous cell has one mark, and is the larger number where that is not the decimal mark.
    has_comma = ambiguous & (np.abs(parsed.by_mark["."]) > np.abs(parsed.by_mark[","]))
    for written, cells in ((".", ambiguous & ~has_comma), (",", has_comma)):
        mark = options.decimal or assumed_mark(written, known, options)
        if not options.decimal:
            key: Key = ("assumed", mark) if mark else ("open", "")
            evidence[key] = cells | evidence.get(key, False)
        by_comma |= cells & ((mark or options.settled) == ",")
    values = np.where(numbers, parsed.read(by_comma), np.nan)
    values = _with_durations(values, column, filled, known.unit)
    values, scale = on_one_scale(values, (names == "%")[at], known, options)
    told = options.decimal or (known.spelling.grouped if known.spelling else known.decimal)
    thousands = evidence.get(("assumed", "."), False) & has_comma & (not told)
    notes = {
        "missing_words": missing,
        "formatted_numbers": numbers & (~parsed.plain | by_comma),
        "assumed_thousands": thousands & (known.unit not in POINT_CURRENCIES),
        "new_unit": numbers & new,
        "unreadable": filled & np.isnan(values),
    }
    return ParsedColumn(values[column.codes], known, notes, evidence | scale)


def _shown(parsed: ParsedNumbers, numbers: Ints) -> dict[Key, Ints]:
    return {("shows", mark): numbers & parsed.only(mark) for mark in OTHER_MARK}


def _with_durations(values: Floats, column: Distinct, filled: Ints, unit: str) -> Floats:
    """In a column with a unit of time, such as "90 s", other durations are converted to it."""
    if unit in SECONDS_IN:
        rest = filled & np.isnan(values)
        values[rest] = parse_durations(column.texts.filter(rest)) / SECONDS_IN[unit]
    return values


def number_share(column: Distinct, filled: Ints) -> float:
    """Roughly what share of the filled cells are numbers."""
    sample = column.sample(filled)
    if not len(sample):
        return 1.0
    return float(parse_numbers(sample).readable.mean()) if matches(sample, _START).any() else 0.0


def _are_codes(column: Distinct, filled: Ints) -> bool:
    """Whether digits would be lost: zeros in front, or more than a float can hold."""
    texts = column.texts.filter(filled)
    if matches(texts, r"^[-+]?\d*[.,]\d*[1-9]").any():
        return False
    long = texts.filter(matches(texts, r"^-?\d{16,}$")).cast(pa.float64()).to_numpy()
    return bool(matches(texts, _CODE).any() or (np.abs(long) >= EXACT_BELOW).any())


def _are_numbers(column: Distinct, numbers: Ints, unparsed: Ints, unit: str) -> bool:
    if column.like_levels(numbers):
        # A few repeated values beside "5+", or each with a word, are the names of levels.
        worded = unit.isalpha() and len(unit) > 3
        if worded or column.counts[unparsed].max(initial=0) >= 3:
            return False
    few_words = unparsed.sum() <= 3 and numbers.sum() > FEW_LEVELS
    lone = column.cells(unparsed) == 1 and column.cells(numbers) >= 2
    return bool(lone or few_words or not column.too_many(unparsed, numbers | unparsed))


def _usual_unit(column: Distinct, parsed: ParsedNumbers, filled: Ints) -> str:
    """The unit beside most numbers, or a currency or percent sign beside any."""
    numbers = filled & parsed.readable
    marked = numbers & (parsed.units != "")
    if not marked.any():
        return ""
    units = pa.array(parsed.units[marked], pa.string()).dictionary_encode()
    counts = np.bincount(units.indices.to_numpy(), column.counts[marked])
    unit = str(units.dictionary[int(counts.argmax())].as_py())
    return unit if counts.max() >= 0.5 * column.cells(numbers) or is_symbol([unit])[0] else ""
