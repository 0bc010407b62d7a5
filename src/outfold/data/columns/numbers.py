"""Numbers as people write them: 1.234,50, $1,234.50, (12), 12% or 12 kg."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.base import Key, ParseOptions
from outfold.data.columns.cells import LETTER, among, captured, compatible, mask, matches
from outfold.data.schema import ColumnFormat

# Whole numbers from here on lose digits as floats.
EXACT_BELOW = 2**53
# A percentage this many times the size that training had is taken to be on another scale.
_FAR = 5

# Words that scale an amount, and so cannot be left out as a unit can.
_MULTIPLES = {"k", "thousand", "mn", "mio", "million", "millions", "bn", "mrd", "billion", "lakh"}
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
# Excel's accounting format shows zero as "$ -". A price tag's "12,-" has no cents, and no sign.
_DASHES = (
    (r"^(\p{Sc}) *-$|^- *(\p{Sc})$", r"0\1\2"),
    (r"(\d[.,])--?( ?\p{Sc})?$", r"\100\2"),
)
_PLAIN = r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?|(?i:inf|infinity))$"
_LIKE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_GRAMMARS = {
    ".": r"^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$",
    ",": r"^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?$",
}


@dataclass(frozen=True)
class ParsedNumbers:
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


def parse_numbers(texts: pa.Array) -> ParsedNumbers:
    plain = matches(texts, _PLAIN)
    point = _floats(texts, plain)
    comma = np.where(mask(pc.match_substring(texts, ".")), np.nan, point)
    units = np.full(len(texts), "", dtype=object)
    rest = np.flatnonzero(~plain | matches(texts, _LIKE_THOUSANDS))
    if len(rest):
        point[rest], comma[rest], units[rest] = _parse_written(texts.take(rest))
    return ParsedNumbers({".": point, ",": comma}, units, plain)


def _floats(texts: pa.Array, valid: Ints) -> Floats:
    values = np.full(len(texts), np.nan)
    values[valid] = texts.filter(valid).cast(pa.float64()).to_numpy()
    return values


def _parse_written(texts: pa.Array) -> tuple[Floats, Floats, Ints]:
    texts = compatible(texts).cast(pa.string())
    texts = pc.replace_substring(pc.replace_substring_regex(texts, "[−–]", "-"), "’", "'")
    if mask(pc.match_substring(texts, "-")).any():
        for pattern, replacement in _DASHES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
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


def is_named(values: Floats, words: Sequence[str], given: pa.DataType) -> Ints:
    """Which values are one of the user's missing-value words, such as -999."""
    named = parse_numbers(pa.array(words, pa.string())).read(by_comma=False)
    # In single precision, -99.9 is another number.
    return np.isin(values, pa.array(named).cast(given) if pa.types.is_floating(given) else named)


def needs_unit(unit: str, known: ColumnFormat | None) -> bool:
    """Beside "1.2 million", 500000 is not in millions. A schema without a size allowed it."""
    return unit.lower().rstrip(".") in _MULTIPLES and not (known and known.size is None)


def has_long_integers(cells: pa.Array | pa.ChunkedArray) -> bool:
    ends = pc.min_max(cells).as_py().values() if cells.type in (pa.int64(), pa.uint64()) else ()
    return any(abs(end or 0) >= EXACT_BELOW for end in ends)


def on_one_scale(
    values: Floats, signed: Ints, form: ColumnFormat, options: ParseOptions
) -> tuple[Floats, dict[Key, Ints]]:
    """The values on the column's scale, where those that are `signed` were written with %.

    A spreadsheet shows 12% but holds 0.12. Other rows only show whether the scale can be trusted.
    """
    odd = (~signed if form.unit == "%" else signed) & (np.abs(values) > 0)
    if not odd.any():
        return values, {}
    scale = options.percentages or form.percentages
    evidence: dict[Key, Ints] = {}
    if not scale:
        scale, sure = _likely_scale(np.abs(values), odd, form)
        evidence = {("either_scale", ""): odd & ~sure, ("one_scale", ""): odd & sure}
    if scale == "fractions":
        # Rounded, so that 12.3% is exactly the number that 0.123 is.
        moved = np.round(values * 100, 12) if form.unit == "%" else np.round(values / 100, 14)
        values = np.where(odd, moved, values)
    return values, evidence


def _likely_scale(sizes: Floats, odd: Ints, form: ColumnFormat) -> tuple[str, Ints]:
    """The scale of the bare numbers, and the cells that rule out the other one."""
    if form.unit == "%":
        return "points", sizes > max(form.whole_percents, _FAR * (form.size or 0) / 100)
    if form.size is None:
        return "points", odd
    if form.size <= 1:
        return "fractions", sizes > _FAR * form.size
    # A ratio of 1.5 may come back as 150%, and a rate of 1.5 as 1.5%.
    return "points", odd & (form.size >= _FAR)


def learn_scale(
    values: Floats, signed: Ints, counts: Ints, form: ColumnFormat, options: ParseOptions
) -> tuple[Floats, ColumnFormat, dict[Key, Ints]]:
    """For a training column with percent signs, which some of its cells may lack."""
    sizes = np.abs(values)
    whole = counts[signed & (sizes > 1)].sum() > counts[signed & (sizes > 0)].sum() / 2
    form = replace(form, whole_percents=bool(whole))
    size = float(np.fmax.reduce(sizes[signed], initial=0))
    values, evidence = on_one_scale(values, signed, replace(form, size=size), options)
    scale = options.percentages or ("points" if evidence else None)
    return values, replace(form, percentages=scale), evidence
