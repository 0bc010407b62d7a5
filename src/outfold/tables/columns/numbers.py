"""Numbers as people write them: 1.234,50, $1,234.50, (12), 12% or 12 kg."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.arrays import Floats, Ints
from outfold.tables.columns.cells import (
    GAP_WORDS,
    LETTER,
    Distinct,
    among,
    compatible,
    mask,
    matches,
)
from outfold.tables.columns.outcome import Outcome, Style
from outfold.tables.schema import ColumnFormat

# Whole numbers from here on lose digits as floats.
EXACT_BELOW = 2**53

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?"
_SYMBOL = rf"{_CURRENCY}|%|‰|°[CF]?"
_UNIT = (
    rf" ?(?:{_SYMBOL}|[kmc]?[gm]|ml|lbs?|oz|ft|ms|min|kWh?|[KMG]B)| {LETTER}+(?:/[a-zA-Z]+)?[23.]?"
)
_WRITTEN = (
    rf"^(?P<open>\(?)(?P<lead>[-+]?) ?(?P<before>{_CURRENCY}|%|) ?(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][-+]?\d{1,3}|)"
    rf"(?P<trail>-?)(?P<after>{_UNIT}|)(?P<close>\)?)$"
)
_PLAIN = r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?|(?i:inf|infinity))$"
_LIKE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_GRAMMARS = {
    ".": r"^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$",
    ",": r"^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?$",
}
_START = r"^[^a-zA-Z]*\d|^[A-Zk][A-Zr$.]{1,2} ?[-+(]?\d"
_CODE = r"^0\d+$"


@dataclass(frozen=True)
class Parsed:
    """Each text under either decimal mark, as NaN where it is no number under that mark."""

    by_mark: dict[str, Floats]
    units: Ints
    plain: Ints

    def only(self, mark: str) -> Ints:
        other = "," if mark == "." else "."
        return ~np.isnan(self.by_mark[mark]) & np.isnan(self.by_mark[other])

    @property
    def readable(self) -> Ints:
        return ~(np.isnan(self.by_mark["."]) & np.isnan(self.by_mark[","]))

    @property
    def ambiguous(self) -> Ints:
        point, comma = self.by_mark["."], self.by_mark[","]
        return (point < comma) | (point > comma)


def parse_numbers(texts: pa.Array) -> Parsed:
    plain = matches(texts, _PLAIN)
    point = _floats(texts, plain)
    comma = np.where(mask(pc.match_substring(texts, ".")), np.nan, point)
    units = np.full(len(texts), "", dtype=object)
    rest = np.flatnonzero(~plain | matches(texts, _LIKE_THOUSANDS))
    if len(rest):
        point[rest], comma[rest], units[rest] = _parse_written(texts.take(rest))
    return Parsed({".": point, ",": comma}, units, plain)


def _floats(texts: pa.Array, valid: Ints) -> Floats:
    values = np.full(len(texts), np.nan)
    values[valid] = texts.filter(valid).cast(pa.float64()).to_numpy()
    return values


def _parse_written(texts: pa.Array) -> tuple[Floats, Floats, Ints]:
    texts = compatible(texts).cast(pa.string())
    texts = pc.replace_substring(pc.replace_substring_regex(texts, "[−–]", "-"), "’", "'")
    found = pc.extract_regex(texts, _WRITTEN)
    part = {f.name: each.fill_null("") for f, each in zip(found.type, found.flatten(), strict=True)}
    signs = pc.binary_join_element_wise(
        *(part[name] for name in ("open", "lead", "sign", "trail", "close")), ""
    )
    negative = among(signs, ["-", "()"])
    signed = mask(found.is_valid()) & (negative | among(signs, ["", "+"]))
    values = []
    for mark, grammar in _GRAMMARS.items():
        bare = pc.replace_substring_regex(part["digits"], rf"[^\d{mark}]", "")
        number = pc.binary_join_element_wise(
            pc.replace_substring(bare, ",", "."), part["power"], ""
        )
        size = _floats(number, signed & matches(part["digits"], grammar))
        values.append(np.where(negative, -size, size))
    units = pc.ascii_trim_whitespace(pc.binary_join_element_wise(part["before"], part["after"], ""))
    return values[0], values[1], units.to_numpy(zero_copy_only=False)


def read_numbers(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    """The column as numbers or, when guessing, None if it is something else."""
    known = known or ColumnFormat("number")
    gaps = column.gaps(GAP_WORDS, style.missing + known.gaps)
    filled = ~column.blank & ~gaps
    if guessing and (number_share(column, filled) < 0.3 or _are_codes(column, filled)):
        return None
    parsed = parse_numbers(column.texts)
    unit = known.unit or _usual_unit(column, parsed, filled)
    numbers = filled & parsed.readable & ((parsed.units == "") | (parsed.units == unit))
    mark, assumed = _decimal_mark(column, parsed, numbers, known, style, unit)
    values = parsed.by_mark[mark or "."]
    if not style.decimal:
        values = np.where(parsed.only("."), parsed.by_mark["."], values)
        values = np.where(parsed.only(","), parsed.by_mark[","], values)
    numbers &= ~np.isnan(values)
    strays = filled & ~numbers
    if guessing and not _are_numbers(column, numbers, strays, unit):
        return None
    ambiguous = numbers & parsed.ambiguous
    fault = None
    if mark is None and ambiguous.any():
        fault = (
            f"holds {column.first(ambiguous)}, whose mark could set off decimals or thousands. "
            "Name the decimal mark with --decimal '.' or --decimal ','."
        )
    marks = {
        "missing_words": gaps,
        "formatted_numbers": numbers & (~parsed.plain | (ambiguous & (mark == ","))),
        "assumed_thousands": ambiguous & assumed,
        "new_unit": numbers & (parsed.units != "") & (unit != known.unit),
        "unreadable": strays,
    }
    own_gaps = column.spellings(strays & (column.counts > 1), 20) if guessing else known.gaps
    return Outcome(
        np.where(numbers, values, np.nan)[column.codes],
        ColumnFormat("number", decimal=mark, unit=unit, gaps=own_gaps),
        marks,
        fault,
    )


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
    unit = units.dictionary.slice(int(counts.argmax()), 1)
    usual = counts.max() >= 0.5 * column.cells(numbers) or matches(unit, f"^(?:{_SYMBOL})$")[0]
    return str(unit[0].as_py()) if usual else ""


def _decimal_mark(
    column: Distinct, parsed: Parsed, numbers: Ints, known: ColumnFormat, style: Style, unit: str
) -> tuple[str | None, bool]:
    """The mark by which to read cells such as 1,234, and whether it is only an assumption."""
    if style.decimal:
        return style.decimal, False
    shown = {mark: column.cells(numbers & parsed.only(mark)) for mark in ".,"}
    # One stray cell must not turn every 1.234 in its column into a thousand.
    ambiguous = numbers & parsed.ambiguous
    enough = min(3, 1 + column.cells(ambiguous) // 20)
    best = max(shown, key=lambda mark: shown[mark])
    if known.decimal and (
        shown[known.decimal] or (shown[best] < enough and not style.mark_changed)
    ):
        return known.decimal, False
    if shown[best] >= enough:
        return best, False
    if not ambiguous.any():
        return None, False
    if style.table_mark:
        return style.table_mark, False
    if style.points_in_doubt:
        return None, False
    if not (ambiguous & mask(pc.match_substring(column.texts, ","))).any() or unit in ("$", "£"):
        return ".", False
    # Decimals would either vary in length or be on every number.
    grouped = ambiguous.sum() >= 3 and (numbers & ~ambiguous).any()
    return (".", True) if style.comma_separated or grouped else (None, False)
