"""A column of text as numbers: its unit, its decimal mark, and whether it holds numbers at all."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.cells import GAP_WORDS, Distinct, mask, matches
from outfold.data.columns.durations import SECONDS_IN, parse_durations
from outfold.data.columns.evidence import Key
from outfold.data.columns.marks import (
    EITHER_MARK,
    OTHER_MARK,
    POINT_CURRENCIES,
    assumed_mark,
    enough_to_settle,
)
from outfold.data.columns.numbers import EXACT_BELOW, Parsed, is_symbol, parse_numbers
from outfold.data.columns.outcome import Outcome, Style
from outfold.data.columns.percentages import learn_scale, on_one_scale
from outfold.data.schema import ColumnFormat, Spelling

_START = r"^[^a-zA-Z]*\d|^[A-Zk][A-Zr$.]{1,2} ?[-+(]?\d"
_CODE = r"^0\d+$"


def read_numbers(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    """The column as numbers or, when guessing, None if it is something else."""
    return _as_known(column, known, style) if known else _learnt(column, style, guessing)


def _learnt(column: Distinct, style: Style, guessing: bool) -> Outcome | None:
    gaps = column.gaps(GAP_WORDS, style.missing)
    filled = ~column.blank & ~gaps
    if guessing and (number_share(column, filled) < 0.3 or _are_codes(column, filled)):
        return None
    parsed = parse_numbers(column.texts)
    unit = _usual_unit(column, parsed, filled)
    numbers = filled & parsed.readable & ((parsed.units == "") | (parsed.units == unit))
    mark, assumed = _decimal_mark(column, parsed, numbers, style, unit)
    values = parsed.by_mark[mark or "."] if style.decimal else parsed.read(mark == ",")
    values = _with_durations(np.where(numbers, values, np.nan), column, filled, unit)
    numbers = ~np.isnan(values)
    strays = filled & ~numbers
    if guessing and not _are_numbers(column, numbers, strays, unit):
        return None
    ambiguous = numbers & parsed.ambiguous
    fault = (
        f"holds {column.first(ambiguous)}, {EITHER_MARK}" if not mark and ambiguous.any() else None
    )
    grouped = mark and numbers & ~parsed.only(OTHER_MARK[mark]) & _has(column, OTHER_MARK[mark])
    form = ColumnFormat(
        "number",
        decimal=mark,
        unit=unit,
        gaps=column.spellings(strays & (column.counts > 1), 20) if guessing else (),
        spelling=Spelling(style.separator, grouped=bool(np.any(grouped))),
    )
    signs: dict[Key, Ints] = {}
    if unit == "%":
        values, form, signs = learn_scale(values, parsed.units == "%", column.counts, form, style)
    marks = {
        "missing_words": gaps,
        "formatted_numbers": numbers & (~parsed.plain | (ambiguous & (mark == ","))),
        "assumed_thousands": ambiguous & assumed,
        "unreadable": strays,
    }
    return Outcome(values[column.codes], form, marks, signs | _shown(parsed, numbers), fault)


def _as_known(column: Distinct, known: ColumnFormat, style: Style) -> Outcome:
    """Each cell is read by itself, by what training learnt, or by what the whole file settled."""
    gaps = column.gaps(GAP_WORDS, style.missing + known.gaps)
    filled = ~column.blank & ~gaps
    parsed = parse_numbers(column.texts)
    # A currency may be formatting that the training file left out. A word may change the amount.
    units = pa.array(parsed.units, pa.string()).dictionary_encode()
    names, at = np.array(units.dictionary.to_pylist(), dtype=object), units.indices.to_numpy()
    symbols = is_symbol(names) & (not known.unit)
    new = filled & symbols[at]
    numbers = filled & parsed.readable & (symbols | (names == "") | (names == known.unit))[at]
    ambiguous = numbers & parsed.ambiguous
    signs = _shown(parsed, numbers)
    signs |= {("unit", unit): new & (names == unit)[at] for unit in names[symbols]}
    by_comma = np.zeros(len(numbers), dtype=bool)
    # An ambiguous cell has one mark, and is the larger number where that is not the decimal mark.
    has_comma = ambiguous & (np.abs(parsed.by_mark["."]) > np.abs(parsed.by_mark[","]))
    for written, cells in ((".", ambiguous & ~has_comma), (",", has_comma)):
        mark = style.decimal or assumed_mark(written, known, style)
        if not style.decimal:
            key: Key = ("assumed", mark) if mark else ("open", "")
            signs[key] = cells | signs.get(key, False)
        by_comma |= cells & ((mark or style.settled) == ",")
    values = np.where(numbers, parsed.read(by_comma), np.nan)
    values = _with_durations(values, column, filled, known.unit)
    values, scale = on_one_scale(values, (names == "%")[at], known, style)
    told = style.decimal or (known.spelling.grouped if known.spelling else known.decimal)
    thousands = signs.get(("assumed", "."), False) & has_comma & (not told)
    marks = {
        "missing_words": gaps,
        "formatted_numbers": numbers & (~parsed.plain | by_comma),
        "assumed_thousands": thousands & (known.unit not in POINT_CURRENCIES),
        "new_unit": numbers & new,
        "unreadable": filled & np.isnan(values),
    }
    return Outcome(values[column.codes], known, marks, signs | scale)


def _has(column: Distinct, mark: str) -> Ints:
    return mask(pc.match_substring(column.texts, mark))


def _shown(parsed: Parsed, numbers: Ints) -> dict[Key, Ints]:
    return {("shows", mark): numbers & parsed.only(mark) for mark in OTHER_MARK}


def _with_durations(values: Floats, column: Distinct, filled: Ints, unit: str) -> Floats:
    """pandas writes "3 days" if all durations are whole days, and else "3 days 00:00:00"."""
    if unit in SECONDS_IN:
        rest = filled & np.isnan(values)
        values[rest] = parse_durations(column.texts.filter(rest)) / SECONDS_IN[unit]
    return values


def number_share(column: Distinct, filled: Ints) -> float:
    """Roughly what share of the filled cells are numbers."""
    sample = column.texts.take(column.sample(filled))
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


def _are_numbers(column: Distinct, numbers: Ints, strays: Ints, unit: str) -> bool:
    good, bad = column.cells(numbers), column.cells(strays)
    if numbers.sum() <= 12 and good >= 3 * numbers.sum():
        # A few repeated values beside "5+", or each with a word, are the names of levels.
        worded = unit.isalpha() and len(unit) > 3
        if worded or column.counts[strays].max(initial=0) >= 3:
            return False
    few_words = strays.sum() <= 3 and numbers.sum() > 12
    return bad <= 0.1 * (good + bad) or (bad == 1 and good >= 2) or few_words


def _usual_unit(column: Distinct, parsed: Parsed, filled: Ints) -> str:
    """The unit beside most numbers, or a currency or percent sign beside any."""
    numbers = filled & parsed.readable
    marked = numbers & (parsed.units != "")
    if not marked.any():
        return ""
    units = pa.array(parsed.units[marked], pa.string()).dictionary_encode()
    counts = np.bincount(units.indices.to_numpy(), column.counts[marked])
    unit = str(units.dictionary[int(counts.argmax())].as_py())
    return unit if counts.max() >= 0.5 * column.cells(numbers) or is_symbol([unit])[0] else ""


def _decimal_mark(
    column: Distinct, parsed: Parsed, numbers: Ints, style: Style, unit: str
) -> tuple[str | None, bool]:
    """The mark by which to read cells such as 1,234, and whether it is only an assumption."""
    if style.decimal:
        return style.decimal, False
    shown = {mark: column.cells(numbers & parsed.only(mark)) for mark in OTHER_MARK}
    ambiguous = numbers & parsed.ambiguous
    best = max(shown, key=lambda mark: shown[mark])
    if shown[best] >= enough_to_settle(column.cells(ambiguous)):
        return best, False
    if not ambiguous.any():
        return None, False
    if style.table_mark:
        return style.table_mark, False
    if style.points_in_doubt:
        return None, False
    if not (ambiguous & _has(column, ",")).any() or unit in POINT_CURRENCIES:
        return ".", False
    # Decimals would either vary in length or be on every number.
    grouped = ambiguous.sum() >= 3 and (numbers & ~ambiguous).any()
    return (".", True) if style.separator == "," or grouped else (None, False)
