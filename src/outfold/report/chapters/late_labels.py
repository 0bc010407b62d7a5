"""What labels showed of the batches that came before them."""

from collections.abc import Sequence
from dataclasses import replace

from outfold.analysis.monitoring.concept_drift import MIN_LABELS
from outfold.analysis.monitoring.delayed_labels import Relabelled
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.report.blocks import Chapter
from outfold.report.chapters.outcome import outcome_chapter, score_text
from outfold.report.wording import metric_label, number

_SEVERITY = ("none", "harmless", "unknown", "harmful")
_VERDICTS = {
    "none": "show no drift",
    "harmless": "show harmless drift",
    "harmful": "show harmful drift",
    "unknown": "do not rule out harm",
}
_MAX_DETAILED = 3


def late_chapters(
    judged: Sequence[tuple[str, Relabelled]], target: Target, joined: tuple[int, int] | None = None
) -> list[Chapter]:
    """The summary speaks for the batch with the worst verdict, and of those for the latest.

    `joined` is how many labels found their row, and how many were given.
    """
    ranked = sorted(judged, key=lambda each: _SEVERITY.index(each[1].verdict))[::-1]
    worst = ranked[0][1]
    findings, trusted = [_joined(*joined)] if joined else [], []
    for name, batch in ranked:
        if batch.verdict in ("harmful", "unknown"):
            findings.append(Finding(batch.verdict, "warned", _text(name, batch)))
        else:
            trusted.append(_text(name, batch))
    batches = [
        {
            "name": name,
            "verdict": each.verdict,
            "realised_score": each.outcome and each.outcome.realised,
        }
        for name, each in judged
    ]
    drift = {
        "verdict": worst.verdict,
        "columns": (),
        "expected_score": worst.outcome and worst.outcome.expected,
        "realised_score": worst.outcome and worst.outcome.realised,
        "batches": batches,
    }
    head = Chapter(
        "drift",
        "Late labels",
        findings=findings,
        verdict=trusted[:_MAX_DETAILED],
        summary={"drift": drift},
        tags={"outfold.drift": worst.verdict},
    )
    details = [
        outcome_chapter(batch.outcome, target, f"What the labels show of {name}")
        for name, batch in ranked[:_MAX_DETAILED]
        if batch.outcome
    ]
    return [head, *details[:1], *(replace(chapter, metrics={}) for chapter in details[1:])]


def beside_a_batch(chapters: Sequence[Chapter]) -> list[Chapter]:
    """Earlier batches must not set the verdict or the figures of a run that has its own."""
    head, *details = (replace(each, summary={}, metrics={}, tags={}) for each in chapters)
    summary = {"late_labels": chapters[0].summary["drift"]["batches"]}
    return [replace(head, summary=summary), *details]


def unjoined_chapter(table: str, column: str) -> Chapter:
    message = f"No {column!r} in {table} is that of a known row, so its labels were not used."
    finding = Finding("late_labels", "warned", message, (column,))
    return Chapter("drift", "Late labels", findings=[finding])


def _joined(joined: int, given: int) -> Finding:
    message = f"{joined:,} of {given:,} labels were joined to stored predictions."
    if joined < given:
        message += " The others are blank or fit no single row, or their rows were not sampled."
    return Finding("late_labels", "passed" if joined == given else "warned", message, value=joined)


def _text(name: str, batch: Relabelled) -> str:
    if batch.outcome is None:
        return f"{name} has under {MIN_LABELS} labels so far, so it stays {batch.verdict!r}."
    return (
        f"The labels of {name} {_VERDICTS[batch.verdict]}: {metric_label(batch.training.metric)} "
        f"{score_text(batch.outcome.realised)}, against {number(batch.training.value)} in "
        f"training and {number(batch.outcome.expected.value)} expected."
    )
