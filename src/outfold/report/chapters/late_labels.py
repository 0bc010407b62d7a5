"""What delayed labels showed, for the run that brought them and for their batch's own run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from outfold.analysis.monitoring.delayed_labels import MAX_DETAILED, DelayedLabels, Relabelled
from outfold.core.answer import Answer
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.report.blocks import Chapter
from outfold.report.chapters.batch_answers import TRUSTED, answer_of_batch
from outfold.report.chapters.monitoring import BLIND_SPOT, TITLE, labels_chapter

# The folder of a run's artifacts that keeps its first report and summary.
BEFORE_LABELS = "before_labels"
# Labels make these findings anew.
_OUTDATED = ("drift", "harmful", "unknown", "concept_drift", "label_shift", "biased_totals")


def delayed_chapters(delayed: DelayedLabels, target: Target, alone: bool) -> list[Chapter]:
    """The worst batch sets the verdict and metrics of a run without its own batch (`alone`)."""
    trusted = [each.finding.message for each in delayed.ranked if not each.finding.raised]
    head = Chapter("drift", "Delayed labels", (), delayed.verdict_findings, trusted[:MAX_DETAILED])
    if not delayed.batches:
        return [head] if delayed.findings else []
    batches = [
        {
            "name": b.name,
            "verdict": b.verdict,
            "realised_score": b.label_tests and b.label_tests.realised,
        }
        for b in delayed.batches
    ]
    details = [labels_chapter(tests, target, f" of {name}") for name, tests in delayed.detailed]
    details[alone:] = [replace(chapter, metrics={}) for chapter in details[alone:]]
    if not alone:
        return [replace(head, summary={"late_labels": batches}), *details]
    worst = delayed.ranked[0]
    scores = {
        "expected_score": worst.label_tests and worst.label_tests.expected,
        "realised_score": worst.label_tests and worst.label_tests.realised,
    }
    drift = {"verdict": worst.verdict, "columns": (), **scores, "batches": batches}
    tags = {"outfold.drift": worst.verdict}
    return [replace(head, summary={"drift": drift}, tags=tags), *details]


def revised_chapters(
    batch: Relabelled,
    target: Target,
    model: str,
    before: Mapping[str, Any],
    findings: Sequence[Finding],
) -> list[Chapter]:
    """A batch's run as its labels leave it. `before` and `findings` are from before any came."""
    tests, finding = batch.label_tests, batch.finding
    outdated = {BLIND_SPOT, *(each.message for each in findings if each.code in _OUTDATED)}
    if first := before.get("answer"):
        outdated |= {Answer(**first).text, first["basis"]}
    sentences = [
        each
        for each in before.get("verdict", ())
        if each not in outdated and not each.startswith(TRUSTED)
    ]
    scores = {"verdict": batch.verdict, "realised_score": tests and tests.realised}
    summary = {"drift": {**before.get("drift", {}), **scores}}
    kept = [each for each in findings if each.code not in _OUTDATED]
    now = [finding, *(tests.findings if tests else ()), *kept]
    gates = before.get("failed_gates", ())
    head = Chapter(
        "drift",
        TITLE,
        findings=[finding],
        verdict=[finding.message] * (not finding.raised),
        summary=summary,
        answer=answer_of_batch(summary, now, model, repr(batch.name), gates),
    )
    note = (
        f"This run was brought up to date when its labels came. Its verdict had been "
        f"{before.get('drift', {}).get('verdict')!r}, and it had "
        f"{f'failed on {listing(gates)}' if gates else 'passed its gates'}, which stands. Its "
        f"first report, with the drift of each column, is the artifact {BEFORE_LABELS}/report.html."
    )
    sentences = [note, *(f"Before the labels: {each}" for each in sentences)]
    earlier = Chapter("drift", "Before the labels came", [note], kept, sentences)
    return [head, *([labels_chapter(tests, target)] if tests else []), earlier]
