"""Resolve each column's decimal mark or date order from a whole file, or find why to refuse it."""

from collections.abc import Mapping

from outfold.core.errors import listing
from outfold.data.columns.base import Evidence, Resolution
from outfold.data.columns.date_columns import resolve_date_order
from outfold.data.columns.decimal_marks import OTHER_MARK, prevailing, resolve_decimal_mark
from outfold.data.schema import ColumnFormat

# Above this share of unreadable cells, a column has not got its type any more.
_MAX_UNREADABLE = 0.2
# Fewer rows than this may all be missing by chance.
_MIN_BLANK_ROWS = 5
_SCALES = "Pass --percentages fractions if 0.12 stands for 12%, or --percentages points if 12 does."
_CONTENT = {"number": "numbers", "datetime": "dates", "boolean": "true or false"}


def resolve_columns(
    evidence: Mapping[str, Evidence], formats: Mapping[str, ColumnFormat]
) -> dict[str, Resolution]:
    """For the columns that have a format to keep to."""
    shown, changed = dict.fromkeys(OTHER_MARK, 0), set()
    for name, each in evidence.items():
        for mark in each.details("shows"):
            shown[mark] += each.count("shows", mark)
            if name in formats and formats[name].decimal != mark:
                changed.add(mark)
    table_mark = prevailing(shown)
    resolutions = {}
    for name in evidence.keys() & formats.keys():
        each, form = evidence[name], formats[name]
        if form.type == "datetime":
            resolution = resolve_date_order(each)
        else:
            resolution = resolve_decimal_mark(each, table_mark, table_mark in changed)
        fault = resolution.fault or find_ambiguity(each, form) or _type_lost(each, form)
        resolutions[name] = Resolution(resolution.spelling, fault)
    return resolutions


def find_ambiguity(evidence: Evidence, form: ColumnFormat) -> str | None:
    """What is wrong with a column, whether it was guessed or known."""
    if reasons := evidence.details("refused"):
        return f"holds {evidence.first('refused', reasons[0])}, {reasons[0]}"
    if evidence.count("either_scale") and not evidence.count("one_scale"):
        first = evidence.first("either_scale")
        if form.unit == "%":
            return f"holds percentages, so {first} could be a fraction or in points. {_SCALES}"
        return f"had no percent signs in training, so the scale of {first} is in doubt. {_SCALES}"
    if len(units := evidence.details("unit")) > 1:
        return (
            f"had no unit in training, and now has several: {listing(sorted(units))}. Convert the "
            "values to the training table's unit."
        )
    return None


def is_blank(evidence: Evidence) -> bool:
    return evidence.count("rows") >= _MIN_BLANK_ROWS and not evidence.count("valued")


def _type_lost(evidence: Evidence, form: ColumnFormat) -> str | None:
    bad, filled = evidence.count("unreadable"), evidence.count("filled")
    content = _CONTENT.get(form.type, "levels")
    if bad > _MAX_UNREADABLE * filled:
        unit = f" in {form.unit}" if form.unit else ""
        return (
            f"should hold {content}{unit}, but {bad:,} of its {filled:,} cells do not, such as "
            f"{evidence.first('unreadable')}. Correct them, or name a word that marks a missing "
            "value with --missing."
        )
    # A word such as "unknown" may mark a missing value, but not newly in a whole column.
    if is_blank(evidence) and evidence.count("new_missing") > evidence.count("rows") / 2:
        return (
            f"should hold {content}, but holds only text, such as {evidence.first('new_missing')}. "
            "Correct it or, if that marks a missing value, name it with --missing."
        )
    return None
