"""The opening answers of monitor and score: whether the model holds on a batch, and why."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from outfold.core.answer import Answer, answer_from
from outfold.core.findings import Finding
from outfold.report.blocks import Chapter

TRUSTED = "Can the model be trusted on"
# They answer no even where the user has chosen not to fail the run on them.
_AGAINST = ("harmful", "unknown")


def batch_answer(
    chapters: Sequence[Chapter], model: str, batch: str, gates: Collection[str]
) -> Chapter:
    """For the chapters of a batch, or of delayed labels. `model` and `batch` are names."""
    told = {key: value for chapter in chapters for key, value in chapter.summary.items()}
    findings = (finding for chapter in chapters for finding in chapter.findings)
    return Chapter("drift", "Answer", answer=answer_of_batch(told, findings, model, batch, gates))


def answer_of_batch(
    summary: Mapping[str, Any],
    findings: Iterable[Finding],
    model: str,
    batch: str,
    gates: Collection[str],
) -> Answer:
    drift = summary.get("drift", {})
    question, data = f"{TRUSTED} this batch?", f"the batch is {batch}"
    if "predictions" in summary:
        question = "Can these predictions be used?"
    elif labelled := drift.get("batches"):
        question = f"{TRUSTED} the {'batches' if len(labelled) > 1 else 'batch'} now labelled?"
        data = f"the labels are from {batch}"
    basis = f"The model is {model}; {data}. {method_of(drift)}".strip()
    return answer_from(findings, scope_of(drift), basis, (*_AGAINST, *gates), question)


def scope_of(drift: Mapping[str, Any]) -> str:
    """What a verdict of none or harmless rests on."""
    moved = drift.get("verdict") == "harmless"
    if drift.get("realised_score"):
        return f"The labels show no harm to its score{', despite drift' * moved}."
    found = "The drift should not harm its score" if moved else "No drift was found"
    return f"{found}, though only labels could show concept drift."


def method_of(drift: Mapping[str, Any]) -> str:
    if drift.get("realised_score"):
        return "Its score on the labels was tested against its cross-validated score."
    if drift.get("expected_score"):
        return (
            "The columns had two-sample tests for drift, and the score was estimated "
            "without labels, by importance weighting."
        )
    return ""
