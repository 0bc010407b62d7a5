"""From the evidence of a whole file to the spelling of each column, or the reason to refuse it."""

from collections.abc import Mapping

from outfold.core.errors import listing
from outfold.data.columns.date_orders import judge_orders
from outfold.data.columns.evidence import Evidence, Verdict
from outfold.data.columns.marks import OTHER_MARK, judge_marks, prevailing
from outfold.data.columns.percentages import scale_fault
from outfold.data.schema import ColumnFormat

# Above this share of unreadable cells, a column has not got its type any more.
MAX_UNREADABLE = 0.2
# Fewer rows than this may all have a gap by chance.
_MIN_TO_JUDGE = 5
_CONTENT = {"number": "numbers", "datetime": "dates", "boolean": "true or false"}


def judge(
    evidence: Mapping[str, Evidence], formats: Mapping[str, ColumnFormat]
) -> dict[str, Verdict]:
    """For the columns that have a format to keep to."""
    shown, changed = dict.fromkeys(OTHER_MARK, 0), set()
    for name, each in evidence.items():
        for mark in each.details("shows"):
            shown[mark] += each.count("shows", mark)
            if name in formats and formats[name].decimal != mark:
                changed.add(mark)
    table_mark = prevailing(shown)
    verdicts = {}
    for name in evidence.keys() & formats.keys():
        each, form = evidence[name], formats[name]
        if form.type == "datetime":
            verdict = judge_orders(each)
        else:
            verdict = judge_marks(each, table_mark, table_mark in changed)
        fault = verdict.fault or doubt(each, form) or _type_lost(each, form)
        verdicts[name] = Verdict(verdict.spelling, fault)
    return verdicts


def doubt(evidence: Evidence, form: ColumnFormat) -> str | None:
    """What is wrong with a column, whether it was guessed or known."""
    if reasons := evidence.details("refused"):
        return f"holds {evidence.first('refused', reasons[0])}, {reasons[0]}"
    if evidence.count("either_scale") and not evidence.count("one_scale"):
        return scale_fault(evidence.first("either_scale"), form)
    if len(units := evidence.details("unit")) > 1:
        return (
            f"had no unit in training, and now has several: {listing(sorted(units))}. Convert the "
            "values to the training table's unit."
        )
    return None


def is_blank(evidence: Evidence) -> bool:
    return evidence.count("rows") >= _MIN_TO_JUDGE and not evidence.count("valued")


def _type_lost(evidence: Evidence, form: ColumnFormat) -> str | None:
    bad, filled = evidence.count("unreadable"), evidence.count("filled")
    content = _CONTENT.get(form.type, "levels")
    if bad > MAX_UNREADABLE * filled:
        unit = f" in {form.unit}" if form.unit else ""
        return (
            f"should hold {content}{unit}, but {bad:,} of its {filled:,} cells do not, such as "
            f"{evidence.first('unreadable')}. Correct them, or name a word that marks a gap with "
            "--missing."
        )
    # A word such as "unknown" may mark a gap, but it cannot newly take a whole column's place.
    if is_blank(evidence) and evidence.count("new_gap") > evidence.count("rows") / 2:
        return (
            f"should hold {content}, but holds only text, such as {evidence.first('new_gap')}. "
            "Correct it or, if that marks a gap, name it with --missing."
        )
    return None
