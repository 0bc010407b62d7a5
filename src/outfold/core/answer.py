"""The answer that a run opens with, and the one rule that draws it from the run's findings."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from outfold.core.errors import listing
from outfold.core.findings import CATALOGUE, Finding

Reply = Literal["yes", "with care", "no"]

USABLE = "Can this model be used?"
_MAX_CAVEATS, _MAX_COLUMNS = 3, 3  # what a sentence can hold


@dataclass(frozen=True)
class Answer:
    # Worded so that "yes" is the good news.
    question: str
    reply: Reply
    # A sentence or two: on what, and what to distrust.
    reason: str
    # A sentence that names the model, the data and the method.
    basis: str = ""

    @property
    def text(self) -> str:
        return f"{self.question} {self.reply.capitalize()}. {self.reason}"


def answer_from(
    findings: Iterable[Finding],
    scope: str,
    basis: str,
    blocking: Collection[str] = (),
    question: str = USABLE,
) -> Answer:
    """No if a finding failed or is `blocking`, with care if one has a caveat, and otherwise yes.

    `scope` is a sentence that says on what the result can be used, if it can.
    """
    raised = [finding for finding in findings if finding.raised]
    if stops := [each for each in raised if each.status == "failed" or each.code in blocking]:
        caveats = _caveats(stops)
        return Answer(question, "no", f"{caveats[0].upper()}{caveats[1:]}.", basis)
    if doubts := [each for each in raised if CATALOGUE[each.code].caveat]:
        return Answer(question, "with care", f"{scope} But {_caveats(doubts)}.", basis)
    checks = "The warnings below do not put" if raised else "No check puts"
    return Answer(question, "yes", f"{scope} {checks} that in doubt.", basis)


def _caveats(findings: Iterable[Finding]) -> str:
    """One clause for each code, those about the score before those about reading the table."""
    columns: dict[str, dict[str, None]] = {}
    for finding in sorted(findings, key=lambda each: bool(CATALOGUE[each.code].counts)):
        columns.setdefault(finding.code, {}).update(dict.fromkeys(finding.columns))
    clauses = [
        (CATALOGUE[code].caveat or f"the check {code!r} was not passed")
        + f" ({listing(names, _MAX_COLUMNS)})" * bool(names)
        for code, names in columns.items()
    ]
    more = len(clauses) - _MAX_CAVEATS
    return "; ".join(clauses[:_MAX_CAVEATS]) + f"; and {more} more below" * (more > 0)
