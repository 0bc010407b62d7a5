"""A monitored batch: the verdict, what its labels showed, and whether it was predicted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outfold.analysis.monitoring.concept_drift import LabelTests
from outfold.analysis.monitoring.delayed_labels import MAX_DETAILED, DelayedLabels
from outfold.analysis.monitoring.relative_loss import score_text
from outfold.analysis.monitoring.verdict import Monitoring
from outfold.analysis.predictor import MAIN
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.rounding import metric_label, percent
from outfold.data.notes import counted
from outfold.report.blocks import Bars, Block, Chapter, Plot
from outfold.report.chapters.drift import changes_chapter, score_bars

_TITLE = "Can the model be trusted on this batch?"
_BLIND_SPOT = (
    "Without labels, this cannot see a change in how the target follows from the features."
)
_MIN_ADDED_LOSS = 0.01  # less is not worth a sentence


def monitoring_chapters(found: Monitoring, target: Target) -> list[Chapter]:
    estimate, tests, finding = found.estimate, found.label_tests, found.finding
    training = found.reference.score
    scores = {"in training": training, "expected here": estimate.score}
    drift = {
        "verdict": found.verdict,
        "columns": found.comparison.drifted,
        "expected_score": estimate.score,
    }
    if tests is not None:
        scores["realised here"] = drift["realised_score"] = tests.realised
    bars = score_bars(list(scores), list(scores.values()))
    blocks: list[Block] = [
        f"The estimate weights {len(estimate.weights):,} held-out rows to match the batch, "
        f"after which they count as {estimate.effective_rows:,.0f}.",
        Plot("The score", metric_label(training.metric), "", [bars], "With 95% intervals."),
    ]
    if found.part != MAIN:
        blocks.append(
            "This batch is from the training period, so it is held to the score of the model for "
            "that period. Any rows from outside it were not judged."
        )
    if estimate.added_loss >= _MIN_ADDED_LOSS:
        blocks.append(
            "New missing values, unseen levels or values out of range move the predictions enough "
            f"to add about {percent(estimate.added_loss)} to the loss. The estimate includes that."
        )
    metrics = {"expected_rise": estimate.rise, "training_score": training.value}
    head = Chapter(
        "drift",
        _TITLE,
        blocks,
        [finding],
        verdict=[finding.message] * (not finding.raised) + [_BLIND_SPOT] * (tests is None),
        summary={"drift": drift},
        metrics=_score_metrics("expected", estimate.score) | metrics,
        tags={"outfold.drift": found.verdict},
    )
    changes = changes_chapter(found.comparison, found.drift_findings, found.reference.importance)
    return [head, changes] + ([_labels_chapter(tests, target)] if tests else [])


def unscorable_chapter(finding: Finding) -> Chapter:
    summary = {"drift": {"verdict": "unknown", "columns": finding.columns, "expected_score": None}}
    return Chapter(
        "drift", _TITLE, (), [finding], summary=summary, tags={"outfold.drift": "unknown"}
    )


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
    details = [_labels_chapter(tests, target, f" of {name}") for name, tests in delayed.detailed]
    details[alone:] = [replace(chapter, metrics={}) for chapter in details[alone:]]
    if not alone:
        return [replace(head, summary={"late_labels": batches}), *details]
    verdict, tests = delayed.ranked[0].verdict, delayed.ranked[0].label_tests
    scores = {
        "expected_score": tests and tests.expected,
        "realised_score": tests and tests.realised,
    }
    drift = {"verdict": verdict, "columns": (), **scores, "batches": batches}
    return [replace(head, summary={"drift": drift}, tags={"outfold.drift": verdict}), *details]


def label_metrics(tests: LabelTests) -> dict[str, float]:
    counts = {"labelled_rows": tests.rows, "realised_rise": tests.rise}
    return _score_metrics("realised", tests.realised) | counts


def _labels_chapter(tests: LabelTests, target: Target, of: str = "") -> Chapter:
    blocks: list[Block] = [
        f"{tests.rows:,} rows have labels. Their {metric_label(tests.realised.metric)} is "
        f"{score_text(tests.realised)}, where {score_text(tests.expected)} was expected of them."
    ]
    if (shares := tests.shares) is not None:
        shown = np.argsort(-np.abs(shares[-1] - shares[0]), kind="stable")[:10]
        names = [str(target.classes[at]) for at in shown]
        sides = zip(("in training", "predicted", "realised"), shares, strict=True)
        bars = [Bars(names, 100 * values[shown], side) for side, values in sides]
        blocks.append(Plot("Class shares", "% of rows", "", bars))
    title = f"What the labels show{of}"
    return Chapter("drift", title, blocks, tests.findings, metrics=label_metrics(tests))


def _score_metrics(name: str, score: Score) -> dict[str, float]:
    return {f"{name}_score": score.value, f"{name}_low": score.low, f"{name}_high": score.high}


def predictions_chapter(
    place: str, rows: int, noticed: Sequence[Finding], failed: Sequence[str], model_run: str | None
) -> Chapter:
    text = f"{counted(rows, 'prediction')} written to {place}."
    if failed:
        text = (
            f"No predictions were written, because the batch failed on {listing(failed)}. "
            f"If {place} exists, it is from an earlier run."
        )
    summary = {"published": not failed, "path": None if failed else place}
    return Chapter(
        "data",
        "Predictions",
        [text],
        noticed,
        verdict=[text],
        summary={"predictions": summary | {"model_run_id": model_run}},
        metrics={"predictions": 0 if failed else rows},
        tags={"outfold.predictions": "withheld" if failed else "published"},
    )
