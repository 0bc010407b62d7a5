"""Whether the mark in 1.234 or 1,234 sets off decimals or thousands, in data after training.

Where training gives a reading, it holds, and a file that contradicts it is refused. Where it gives
none, the whole file decides. So other rows can turn a value into a refusal, but not into another.
"""

from collections.abc import Mapping

from outfold.data.columns.evidence import Evidence, Verdict
from outfold.data.columns.outcome import Style
from outfold.data.schema import ColumnFormat

OTHER_MARK = {".": ",", ",": "."}
# Amounts in these currencies have a decimal point.
POINT_CURRENCIES = ("$", "£")
EITHER_MARK = (
    "whose mark could set off decimals or thousands. Name the decimal mark with --decimal '.' or "
    "--decimal ','."
)
# A mark prevails if it is this many times as common as the other, which allows for stray cells.
_MAJORITY = 9
# A column whose values stayed below this is not expected to reach a thousand.
_NEAR_THOUSANDS = 200


def prevailing(shown: Mapping[str, int]) -> str | None:
    return next((m for m, other in OTHER_MARK.items() if shown[m] > _MAJORITY * shown[other]), None)


def enough_to_settle(ambiguous: int) -> int:
    """One stray cell must not turn every 1.234 in its column into a thousand."""
    return min(3, 1 + ambiguous // 20)


def assumed_mark(written: str, known: ColumnFormat, style: Style) -> str | None:
    """The decimal mark for an ambiguous cell with the `written` one, whatever other rows hold."""
    separator, decimal = style.separator, known.decimal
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


def judge_marks(evidence: Evidence, table_mark: str | None, table_changed: bool) -> Verdict:
    """`table_changed` says that the table's mark is not the one that its columns had before."""
    assumed, waiting = evidence.details("assumed"), evidence.count("open")
    if not assumed and not waiting:
        return Verdict()
    shown = {mark: evidence.count("shows", mark) for mark in OTHER_MARK}
    ambiguous = waiting + sum(evidence.count("assumed", mark) for mark in assumed)
    tells = max(shown.values()) >= enough_to_settle(ambiguous)
    settled = prevailing(shown) if tells else table_mark
    if waiting and not settled:
        return Verdict(fault=f"holds {evidence.first('open')}, {EITHER_MARK}")
    for mark in assumed:
        other = OTHER_MARK[mark]
        by_table = settled == other and not shown[mark] and (table_changed or waiting)
        if shown[other] > shown[mark] if tells else by_table:
            return Verdict(
                fault=f"has the decimal mark {other!r} here, where {mark!r} was expected, and "
                f"holds {evidence.first('assumed', mark)}, {EITHER_MARK}"
            )
    return Verdict(settled if waiting else None)
