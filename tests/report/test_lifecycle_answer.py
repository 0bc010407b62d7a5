"""A life cycle's answer is about the champion that it leaves, whatever became of the challenger."""

import pytest

from outfold.analysis.promotion.decision import Decision
from outfold.core.findings import Finding
from outfold.report.blocks import Chapter
from outfold.report.chapters.lifecycle import lifecycle_answer

HARMFUL = Finding("harmful", "warned", "")


@pytest.mark.parametrize(
    ("decision", "found", "reply"),
    [
        (Decision("kept", "m", 1), [], "yes"),
        (Decision("kept", "m", 1), [Finding("concept_drift", "warned", "")], "with care"),
        (Decision("blocked", "m", 1), [Finding("missing_column", "failed", "")], "no"),
        (Decision("refused", "m", 1, "due", 2), [], "yes"),
        (Decision("refused", "m", 1, "harmful", 2), [HARMFUL], "no"),
        (Decision("disqualified", "m", None, "no_champion"), [], "no"),
        (Decision("promoted", "m", 1, "harmful", 2), [HARMFUL], "yes"),
        (Decision("promoted", "m", 1, "harmful", 2, verdict_after="unknown"), [HARMFUL], "no"),
        (Decision("promoted", "m", 1, "due", 2, warnings=("biased_totals",)), [], "with care"),
    ],
)
def test_the_reply(decision, found, reply):
    monitored = [Chapter("drift", "", findings=found, summary={"drift": {"verdict": "none"}})]
    answer = lifecycle_answer(decision, monitored, "june", ()).answer
    assert answer.reply == reply and "'june'" in answer.basis
    assert (f"version {decision.in_charge} of 'm'" in answer.basis) == bool(decision.in_charge)
