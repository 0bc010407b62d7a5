"""Numbers as people write them: 1.234,50, $1,234.50, (12), 12% or 12 kg."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.cells import LETTER, among, captured, compatible, mask, matches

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


@dataclass(frozen=True)
class Parsed:
    """Each text under either decimal mark, as NaN where it is no number under that mark."""

    by_mark: dict[str, Floats]
    units: Ints
    plain: Ints

    def only(self, mark: str) -> Ints:
        other = "," if mark == "." else "."
        return ~np.isnan(self.by_mark[mark]) & np.isnan(self.by_mark[other])

    def read(self, by_comma: Ints | bool) -> Floats:
        """Each text under the mark that it shows. `by_comma` is for those that fit both."""
        point, comma = self.by_mark["."], self.by_mark[","]
        return np.where(np.isnan(point) | (by_comma & self.ambiguous), comma, point)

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
    part = captured(texts, _WRITTEN)
    signs = pc.binary_join_element_wise(
        *(part[name] for name in ("open", "lead", "sign", "trail", "close")), ""
    )
    negative = among(signs, ["-", "()"])
    signed = mask(pc.not_equal(part["digits"], "")) & (negative | among(signs, ["", "+"]))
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


def is_symbol(units: Sequence[str] | Ints) -> Ints:
    """Which units are a currency, or a sign such as % or °C."""
    return matches(pa.array(units, pa.string()), f"^(?:{_SYMBOL})$")


def named_numbers(words: Sequence[str]) -> Floats:
    """The numbers that the user's words for a gap stand for, such as -999."""
    return parse_numbers(pa.array(words, pa.string())).read(by_comma=False)
