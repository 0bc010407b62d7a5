"""What delayed labels showed, for the run that brought them and for their batch's own run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from outfold.analysis.monitoring.delayed_labels import MAX_DETAILED, DelayedLabels, Relabelled
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.report.blocks import Chapter
from outfold.report.chapters.monitoring import (
    BLIND_SPOT,
    QUESTION,
    TITLE,
    answer,
    labels_chapter,
)

# The folder of a run's artifacts that keeps its first report and summary.
BEFORE_LABELS = "before_labels"
# Labels make these findings anew.
_OUTDATED = ("drift", "harmful", "unknown", "concept_drift", "label_shift")


def delayed_chapters(
    delayed: DelayedLabels, target: Target, model: str, alone: bool
) -> list[Chapter]:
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
    verdict = [answer(worst.verdict, model, worst.name), *head.verdict]
    tags = {"outfold.drift": worst.verdict}
    return [replace(head, verdict=verdict, summary={"drift": drift}, tags=tags), *details]


def revised_chapters(
    batch: Relabelled, target: Target, model: str, before: Mapping[str, Any]
) -> list[Chapter]:
    """A batch's run as its labels leave it. `before` is its summary from before any came."""
    tests, finding = batch.label_tests, batch.finding
    findings = [
        Finding(**each | {"columns": tuple(each["columns"]), "rows": tuple(each["rows"])})
        for each in before.get("findings", ())
    ]
    outdated = {BLIND_SPOT, *(each.message for each in findings if each.code in _OUTDATED)}
    sentences = [
        each
        for each in before.get("verdict", ())
        if each not in outdated and not each.startswith(QUESTION)
    ]
    scores = {"verdict": batch.verdict, "realised_score": tests and tests.realised}
    head = Chapter(
        "drift",
        TITLE,
        [answer(batch.verdict, model)],
        [finding],
        verdict=[answer(batch.verdict, model), *[finding.message] * (not finding.raised)],
        summary={"drift": {**before.get("drift", {}), **scores}},
    )
    note = (
        "This run was brought up to date when its labels came. Its exit code and gates are as "
        f"they were, and its first report is the artifact {BEFORE_LABELS}/report.html."
    )
    kept = [each for each in findings if each.code not in _OUTDATED]
    earlier = Chapter("drift", "Before the labels came", [note], kept, [*sentences, note])
    return [head, *([labels_chapter(tests, target)] if tests else []), earlier]
