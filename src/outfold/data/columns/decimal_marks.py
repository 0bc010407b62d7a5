"""Whether the mark in 1.234 or 1,234 is the decimal mark or a thousands separator.

Where training gives a reading, it holds, and a file that contradicts it is refused. Where it gives
none, the whole file decides. So other rows can turn a value into a refusal, but not into another.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Ints
from outfold.data.columns.base import Evidence, ParseOptions, Resolution
from outfold.data.columns.cells import Distinct, is_text, matches
from outfold.data.columns.numbers import ParsedNumbers, parse_numbers
from outfold.data.schema import ColumnFormat

OTHER_MARK = {".": ",", ",": "."}
# Amounts in these currencies have a decimal point.
POINT_CURRENCIES = ("$", "£")
EITHER_MARK = (
    "whose mark could set off decimals or thousands. Name the decimal mark with --decimal '.' or "
    "--decimal ','."
)
# A mark prevails if it is this many times as common as the other, which allows for typing errors.
_MAJORITY = 9
# A column whose values stayed below this is not expected to reach a thousand.
_NEAR_THOUSANDS = 200
# The first this many rows and columns are enough to show a table's mark.
_HEAD = 200


def prevailing(shown: Mapping[str, int]) -> str | None:
    return next((m for m, other in OTHER_MARK.items() if shown[m] > _MAJORITY * shown[other]), None)


def with_table_mark(options: ParseOptions, columns: Iterable[pa.ChunkedArray]) -> ParseOptions:
    """With the decimal mark that the table shows, for guessing columns that show none."""
    heads = [
        chunk.cast(pa.large_string())
        for cells in islice(columns, _HEAD)
        if is_text(cells)
        for chunk in cells.slice(0, _HEAD).chunks
    ]
    texts = pa.concat_arrays([*heads, pa.array([], pa.large_string())]).drop_null()
    texts = pc.ascii_trim_whitespace(texts)
    mark, in_doubt = None, options.separator == ";"
    parsed = parse_numbers(texts)
    shown = prevailing({each: int(parsed.only(each).sum()) for each in ".,"})
    if shown == ".":
        mark, in_doubt = ".", False
    elif shown == ",":
        # "1,2" may also be a list of answers, so it takes more to turn 1.234 into 1234.
        sure = in_doubt or matches(texts, r"\d\.\d{3},\d").any()
        mark, in_doubt = "," if sure else None, True
    return replace(options, table_mark=mark, points_in_doubt=in_doubt)


def _enough_to_settle(ambiguous: int) -> int:
    """One mistyped cell must not turn every 1.234 in its column into a thousand."""
    return min(3, 1 + ambiguous // 20)


def learn_decimal_mark(
    column: Distinct, parsed: ParsedNumbers, numbers: Ints, options: ParseOptions, unit: str
) -> tuple[str | None, bool]:
    """The mark by which to read cells such as 1,234, and whether it is only an assumption."""
    if options.decimal:
        return options.decimal, False
    shown = {mark: column.cells(numbers & parsed.only(mark)) for mark in OTHER_MARK}
    ambiguous = numbers & parsed.ambiguous
    best = max(shown, key=lambda mark: shown[mark])
    if shown[best] >= _enough_to_settle(column.cells(ambiguous)):
        return best, False
    if not ambiguous.any():
        return None, False
    if options.table_mark:
        return options.table_mark, False
    if options.points_in_doubt:
        return None, False
    if not (ambiguous & column.has(",")).any() or unit in POINT_CURRENCIES:
        return ".", False
    # Decimals would either vary in length or be on every number.
    grouped = ambiguous.sum() >= 3 and (numbers & ~ambiguous).any()
    return (".", True) if options.separator == "," or grouped else (None, False)


def assumed_mark(written: str, known: ColumnFormat, options: ParseOptions) -> str | None:
    """The decimal mark for an ambiguous cell with the `written` one, whatever other rows hold."""
    separator, decimal = options.separator, known.decimal
    if known.spelling:
        same, grouped = known.spelling.separator == separator, known.spelling.grouped
    else:
        same, grouped = separator != ("," if decimal == "," else ";"), decimal is not None
    if decimal == ",":
        holds = same and grouped if written == "." else same or separator != ","
        return "," if holds else None
    if separator == ";" and not (same and decimal):
        return None
    if written == ".":
        # Among large whole numbers, three decimals are as new as a separator of thousands.
        large = not decimal and separator != "," and (known.size or 0) >= 1000
        return None if large else "."
    expected = separator == "," and (known.size is None or known.size >= _NEAR_THOUSANDS)
    return "." if grouped or expected or known.unit in POINT_CURRENCIES else None


def resolve_decimal_mark(
    evidence: Evidence, table_mark: str | None, table_changed: bool
) -> Resolution:
    """`table_changed` says that the table's mark is not the one that its columns had before."""
    assumed, waiting = evidence.details("assumed"), evidence.count("open")
    if not assumed and not waiting:
        return Resolution()
    shown = {mark: evidence.count("shows", mark) for mark in OTHER_MARK}
    ambiguous = waiting + sum(evidence.count("assumed", mark) for mark in assumed)
    tells = max(shown.values()) >= _enough_to_settle(ambiguous)
    settled = prevailing(shown) if tells else table_mark
    if waiting and not settled:
        return Resolution(fault=f"holds {evidence.first('open')}, {EITHER_MARK}")
    for mark in assumed:
        other = OTHER_MARK[mark]
        by_table = settled == other and not shown[mark] and (table_changed or waiting)
        if shown[other] > shown[mark] if tells else by_table:
            return Resolution(
                fault=f"has the decimal mark {other!r} here, where {mark!r} was expected, and "
                f"holds {evidence.first('assumed', mark)}, {EITHER_MARK}"
            )
    return Resolution(settled if waiting else None)
