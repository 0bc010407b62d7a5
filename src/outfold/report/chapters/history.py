"""A model's batches as a series, and the labels that came for some of them later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.drift.labels import FEWEST_LABELS
from outfold.drift.late import Relabelled
from outfold.findings import Finding
from outfold.metrics import Score
from outfold.problem import Target
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot
from outfold.report.chapters.outcome import outcome_chapter, score_text
from outfold.report.wording import metric_label, number

_SEVERITY = ("none", "harmless", "unknown", "harmful")
_MOST_DETAILED = 3


@dataclass(frozen=True)
class Entry:
    look: int
    name: str
    # Seconds since 1970.
    started: float
    verdict: str
    metrics: Mapping[str, float]


def history_chapter(entries: Sequence[Entry], training: Score, complete: bool = True) -> Chapter:
    if not complete:
        message = "MLflow could not be reached, so this batch was judged as if it were the first."
        return Chapter("drift", "History", findings=[Finding("history", "not_run", message)])
    entries = sorted(entries, key=lambda entry: entry.look)
    names = [
        f"{kind}_{part}" for kind in ("expected", "realised") for part in ("score", "low", "high")
    ]
    values = pd.DataFrame([entry.metrics for entry in entries]).reindex(
        columns=[*names, "drifted_columns"]
    )
    looks = np.array([entry.look for entry in entries])
    table = pd.DataFrame(
        {
            "batch": looks,
            "name": [entry.name for entry in entries],
            "first judged (UTC)": [
                f"{pd.Timestamp(e.started, unit='s'):%Y-%m-%d %H:%M}" for e in entries
            ],
            "verdict": [entry.verdict for entry in entries],
            "drifted columns": values["drifted_columns"],
            "expected": values["expected_score"],
            "realised": values["realised_score"],
        }
    )
    blocks: list[Block] = [Grid("This model's batches, the latest first", table[::-1])]
    if len(entries) > 1:
        lines = [Line(looks[[0, -1]], np.full(2, training.value), "in training", guide=True)]
        for kind in ("expected", "realised"):
            score, low, high = values.filter(like=kind).to_numpy().T
            if (known := ~np.isnan(score)).any():
                lines.append(
                    Line(looks[known], score[known], kind, low[known], high[known], dots=True)
                )
        label = metric_label(training.metric)
        blocks.insert(
            0, Plot("The score, batch by batch", "Batch", label, lines, "With 95% intervals.")
        )
    return Chapter("drift", "History", blocks, tables={"history": table})


def late_chapters(
    judged: Sequence[tuple[str, Relabelled]],
    joined: int,
    given: int,
    training: Score,
    target: Target,
) -> list[Chapter]:
    """The summary speaks for the batch with the worst verdict, and of those for the latest."""
    ranked = sorted(judged, key=lambda each: _SEVERITY.index(each[1].verdict))[::-1]
    worst = ranked[0][1]
    sentences = [_late_text(name, batch, training) for name, batch in ranked]
    message = f"{joined:,} of {given:,} labels were joined to stored predictions."
    if joined < given:
        message += " The others are blank or fit no single batch, or their rows were not sampled."
    findings = [
        Finding("late_labels", "passed" if joined == given else "warned", message, value=joined)
    ]
    trusted = []
    for (_, batch), text in zip(ranked, sentences, strict=True):
        if batch.verdict in ("harmful", "unknown"):
            findings.append(Finding(batch.verdict, "warned", text))
        else:
            trusted.append(text)
    drift = {
        "verdict": worst.verdict,
        "columns": (),
        "expected_score": worst.outcome and worst.outcome.expected,
        "realised_score": worst.outcome and worst.outcome.realised,
        "batches": [
            {
                "name": name,
                "verdict": batch.verdict,
                "realised_score": batch.outcome and batch.outcome.realised,
            }
            for name, batch in judged
        ],
    }
    head = Chapter(
        "drift",
        "Late labels",
        findings=findings,
        verdict=trusted[:_MOST_DETAILED],
        summary={"drift": drift},
        tags={"outfold.drift": worst.verdict},
    )
    details = [
        outcome_chapter(batch.outcome, target, f"What the labels show of {name}")
        for name, batch in ranked[:_MOST_DETAILED]
        if batch.outcome
    ]
    return [head, *details[:1], *(replace(chapter, metrics={}) for chapter in details[1:])]


def _late_text(name: str, batch: Relabelled, training: Score) -> str:
    if batch.outcome is None:
        return f"{name} has under {FEWEST_LABELS} labels so far, so it stays {batch.verdict!r}."
    return (
        f"{name} is {batch.verdict!r}: its labels give {metric_label(training.metric)} "
        f"{score_text(batch.outcome.realised)}, against {number(training.value)} in training and "
        f"{number(batch.outcome.expected.value)} expected."
    )
