"""A monitored batch: the verdict, what its labels showed, and whether it was predicted."""

from collections.abc import Sequence

import numpy as np

from outfold.analysis.monitoring.concept_drift import LabelTests
from outfold.analysis.monitoring.relative_loss import score_text
from outfold.analysis.monitoring.verdict import Monitoring
from outfold.analysis.predictor import MAIN, PART_ROWS
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.rounding import metric_label, number, percent
from outfold.data.notes import counted
from outfold.report.blocks import Bars, Block, Chapter, Line, Plot
from outfold.report.chapters.batch_answers import TRUSTED
from outfold.report.chapters.drift import changes_chapter, score_bars

TITLE = "The score on this batch"
BLIND_SPOT = "Without labels, this cannot see a change in how the target follows from the features."
_ANSWERS = {"none": "Yes", "harmless": "Yes", "harmful": "No", "unknown": "Not on this evidence"}
_MIN_ADDED_LOSS = 0.01  # less is not worth a sentence


def monitoring_chapters(found: Monitoring, target: Target, aside: str = "") -> list[Chapter]:
    """`aside` names the batch, in a run whose opening answer is about something else."""
    estimate, tests, finding = found.estimate, found.label_tests, found.finding
    training, expected = found.reference.score, estimate.shown
    scores = {"cross-validated": training}
    drift = {
        "verdict": found.verdict,
        "columns": found.comparison.drifted,
        "cross_validated_score": training,
        "expected_score": expected,
    }
    metrics = {"training_score": training.value}
    if expected is not None:
        scores["expected here"] = expected
        metrics |= _score_metrics("expected", expected) | {"expected_rise": estimate.rise}
    if tests is not None:
        scores["realised here"] = drift["realised_score"] = tests.realised
    bars = score_bars(list(scores), list(scores.values()))
    blocks: list[Block] = [
        Plot("The score", metric_label(training.metric), "", [bars], "With 95% intervals."),
        f"The expected score uses no labels: {len(estimate.weights):,} synthetic records that "
        "stand for the model's held-out rows are weighted to match the batch (importance "
        f"weighting). Their effective sample size is {estimate.effective_rows:,.0f}"
        + ("." if expected else ", and the estimate is too imprecise to show."),
    ]
    if found.part != MAIN:
        blocks.append(
            f"This batch is of {PART_ROWS[found.part]}, so it is held to the score of the model "
            "for those. Any other rows were not judged."
        )
    if expected and estimate.added_loss >= _MIN_ADDED_LOSS:
        blocks.append(
            "New missing values, unseen levels or values out of range move the predictions enough "
            f"to add about {percent(estimate.added_loss)} to the loss. The estimate includes that."
        )
    sentences = [finding.message] * (not finding.raised)
    if aside:
        answer = f"{TRUSTED} {aside}? {_ANSWERS[found.verdict]}."
        sentences = [answer, *sentences, *[BLIND_SPOT] * (tests is None)]
    head = Chapter(
        "drift",
        TITLE,
        blocks,
        [finding],
        verdict=sentences,
        summary={"drift": drift},
        metrics=metrics,
        tags={"outfold.drift": found.verdict},
    )
    changes = changes_chapter(found.comparison, found.drift_findings, found.reference.importance)
    return [head, *([labels_chapter(tests, target)] if tests else []), changes]


def unscorable_chapter(finding: Finding) -> Chapter:
    summary = {"drift": {"verdict": "unknown", "columns": finding.columns, "expected_score": None}}
    return Chapter("drift", TITLE, (), [finding], (), summary, tags={"outfold.drift": "unknown"})


def label_metrics(tests: LabelTests) -> dict[str, float]:
    counts = {"labelled_rows": tests.rows, "realised_rise": tests.rise}
    if tests.actual_to_expected is not None:
        counts["actual_to_expected"] = tests.actual_to_expected
    return _score_metrics("realised", tests.realised) | counts


def labels_chapter(tests: LabelTests, target: Target, of: str = "") -> Chapter:
    loss, label = tests.loss, metric_label(tests.realised.metric)
    text = f"The {label} on {counted(tests.rows, 'labelled row')} is {number(loss.score.value)}."
    if tests.expected:
        text += f" Without their labels, {score_text(tests.expected)} was expected."
    blocks: list[Block] = [
        f"{text} The warning limit is {number(loss.usual_limit)}: beyond "
        f"it, harm is not ruled out. Beyond {number(loss.harmful_limit)}, the batch is harmful. "
        "Both allow for the sampling error of this many labels, and less so where another test "
        "has found a change."
    ]
    coverage = dict(zip(target.quantiles, tests.coverage, strict=True))
    if coverage:
        said = (f"{share:.1%} for the {level} quantile" for level, share in coverage.items())
        blocks.append(f"The share of labels at or below their quantile is {', '.join(said)}.")
    if (periods := loss.periods) is not None:
        x = np.arange(1.0, len(periods) + 2)
        lines = [
            Line(x[:-1], periods, "backtest", dots=True),
            Line(x[-1:], np.array([loss.score.value]), "this batch", dots=True),
            Line.across(x, loss.harmful_limit, "harmful"),
        ]
        caption = "The held-out rows in order of time, in the periods nearest this batch's length."
        blocks.append(Plot("Against the model's past", "Period", label, lines, caption))
    if (shares := tests.shares) is not None:
        shown = np.argsort(-np.abs(shares[-1] - shares[0]), kind="stable")[:10]
        names = [str(target.classes[at]) for at in shown]
        sides = zip(("in training", "predicted", "realised"), shares, strict=True)
        bars = [Bars(names, 100 * values[shown], side) for side, values in sides]
        caption = "If the realised shares move and the predicted ones do not, that is label shift."
        blocks.append(Plot("Class shares", "% of rows", "", bars, caption))
    title = f"What the labels show{of}"
    metrics = label_metrics(tests) | {f"realised_coverage_{k}": v for k, v in coverage.items()}
    totals = [f.message for f in tests.findings if f.code == "biased_totals" and not f.raised]
    return Chapter("drift", title, blocks, tests.findings, totals, metrics=metrics)


def _score_metrics(name: str, score: Score) -> dict[str, float]:
    return {f"{name}_score": score.value, f"{name}_low": score.low, f"{name}_high": score.high}


def predictions_chapter(
    place: str,
    rows: int,
    noticed: Sequence[Finding],
    failed: Sequence[str],
    model_run: str | None,
    beside_report: bool = False,
) -> Chapter:
    where = place + ", beside the report" * beside_report
    text = f"{counted(rows, 'prediction')} written to {where}."
    if failed:
        text = f"No predictions were written, because the batch failed on {listing(failed)}."
        text += f" If {place} exists, it is from an earlier run." * (not beside_report)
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
