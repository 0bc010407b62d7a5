"""The batches of a model, or of a life cycle's champions, as a series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.rounding import metric_label
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot

_PARTS = ("score", "low", "high")
_MAX_PLOTTED = 100  # so that a nightly report does not grow with the history


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    # Seconds since 1970.
    started: float
    verdict: str
    metrics: Mapping[str, float]
    # In a life cycle, the champion that it met.
    version: int | None = None


def history_chapter(entries: Sequence[Entry], metric: str) -> Chapter:
    """The entries come oldest first."""
    names = [f"{kind}_{part}" for kind in ("expected", "realised") for part in _PARTS]
    values = pd.DataFrame([entry.metrics for entry in entries]).reindex(
        columns=[*names, "training_score", "drifted_columns"]
    )
    table = pd.DataFrame(
        {
            "batch": np.arange(1, len(entries) + 1),
            "name": [entry.name for entry in entries],
            "version": [entry.version for entry in entries],
            "first judged (UTC)": [utc_text(entry.started) for entry in entries],
            "verdict": [entry.verdict for entry in entries],
            "drifted columns": values["drifted_columns"],
            "cross-validated": values["training_score"],
            "expected": values["expected_score"],
            "realised": values["realised_score"],
        }
    )
    if not table["version"].count():
        table = table.drop(columns="version")
    blocks: list[Block] = [_plot(values.tail(_MAX_PLOTTED), metric)] if len(entries) > 1 else []
    caption = (
        f"Scores are {metric_label(metric)}. The expected one is estimated without labels, and the "
        "realised one is measured on them."
    )
    blocks.append(Grid("The batches so far, the latest first", table[::-1], caption))
    return Chapter("drift", "History", blocks if entries else (), tables={"history": table})


def utc_text(seconds: float) -> str:
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M}"


def _plot(values: pd.DataFrame, metric: str) -> Plot:
    numbers, lines = values.index.to_numpy() + 1, []
    if (known := values["training_score"].notna().to_numpy()).any():
        claimed = values["training_score"].to_numpy()
        lines.append(Line(numbers[known], claimed[known], "cross-validated", guide=True))
    # One hopeless interval must not flatten every score.
    scores = values.filter(like="_score").stack().dropna()
    margin = max(scores.max() - scores.min(), abs(scores.mean()) / 4)
    shown = values.clip(scores.min() - margin, scores.max() + margin)
    for kind in ("expected", "realised"):
        score, low, high = shown.filter(like=kind).to_numpy().T
        if (known := ~np.isnan(score)).any():
            lines.append(
                Line(numbers[known], score[known], kind, low[known], high[known], dots=True)
            )
    caption = "With 95% intervals, of which the widest are cut short."
    caption += f" The latest {len(values)} batches are shown." * bool(values.index[0])
    return Plot("The score, batch by batch", "Batch", metric_label(metric), lines, caption)
