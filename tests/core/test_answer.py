"""The opening answer follows from the findings."""

from outfold.core.answer import answer_from
from outfold.core.findings import Finding
from outfold.report.blocks import Chapter, verdict_of

SCOPE = "It is for new rows."


def answer(*findings, blocking=("leak",)):
    return answer_from(findings, SCOPE, "By 5-fold cross-validation.", blocking)


def test_passes_and_warnings_on_the_diagnostic_model_leave_a_yes():
    assert answer(Finding("leak", "passed", "")).text == (
        "Can this model be used? Yes. It is for new rows. No check puts that in doubt."
    )
    assert answer(Finding("collinearity", "warned", "")).text.endswith(
        "Yes. It is for new rows. The warnings below do not put that in doubt."
    )


def test_a_caveat_names_what_to_distrust_and_its_columns():
    found = answer(
        Finding("missing_code", "warned", "", ("kg",)),
        Finding("error_gap", "warned", "", ("sex",)),
        Finding("error_gap", "warned", "", ("age",)),
    )
    assert found.reply == "with care"
    assert found.reason == (
        f"{SCOPE} But its errors differ between audited groups ('sex', 'age'); a likely code for "
        "missing values was read as a number ('kg')."
    )


def test_a_failure_or_a_gate_is_a_no_that_claims_no_use():
    leak = answer(Finding("leak", "warned", "", ("refund",)), Finding("budget", "warned", ""))
    assert (leak.reply, leak.reason) == ("no", "The score may rest on target leakage ('refund').")
    assert answer(Finding("expectation", "failed", "")).reply == "no"
    assert "'outlier'" in answer(Finding("outlier", "warned", ""), blocking=["outlier"]).reason


def test_the_verdict_opens_with_the_first_answer():
    first, second = answer(), answer(Finding("leak", "warned", ""))
    chapters = [Chapter("models", "Score", verdict=["Expect 1."])]
    chapters += [Chapter("models", "Answer", answer=each) for each in (first, second)]
    assert verdict_of(chapters) == (first.text, first.basis, "Expect 1.")
