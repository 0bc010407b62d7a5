"""What a stage tells its readers, as plain data. Every string is shown as literal text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from outfold.core.answer import Answer
from outfold.core.arrays import Floats
from outfold.core.findings import Finding

# The parts of a report, in the order in which they appear.
Topic = Literal[
    "forecast",
    "data",
    "models",
    "errors",
    "explanations",
    "diagnostics",
    "patterns",
    "drift",
    "repeat",
]


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    label: str = ""
    low: Floats | None = None
    high: Floats | None = None
    # A guide for the eye, such as the diagonal or a cut-off, drawn dashed and grey.
    guide: bool = False
    # A dot at each value, for a line through few of them.
    dots: bool = False

    @classmethod
    def across(cls, x: Floats, y: float | None = None, label: str = "") -> Self:
        """A guide over the range of `x`: level at `y`, or else the diagonal."""
        ends = np.array([x.min(), x.max()])
        return cls(ends, ends if y is None else np.full(2, y), label, guide=True)


@dataclass(frozen=True)
class Points:
    """A scatter. The drawing thins a large one."""

    x: Floats
    y: Floats
    label: str = ""
    # Ringed rather than filled, to single rows out.
    marked: bool = False
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Bars:
    """Horizontal bars from the top down. Several in a plot share their names, side by side."""

    names: Sequence[str]
    values: Floats | Sequence[float]
    label: str = ""
    low: Floats | None = None
    high: Floats | None = None
    # Dots on an axis that need not start at zero, for values that differ little.
    dots: bool = False


@dataclass(frozen=True)
class Heat:
    values: Floats
    rows: Sequence[str]
    columns: Sequence[str]
    label: str = ""
    # What sets the colours, where that is not the values: shares behind counts, for example.
    shades: Floats | None = None


@dataclass(frozen=True)
class Links:
    """A tree of named boxes, each with a note under it. The first is the root."""

    names: Sequence[str]
    # The position of each one's parent.
    parents: Sequence[int | None]
    notes: Sequence[str]


Mark = Line | Points | Bars | Heat | Links


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    marks: Sequence[Mark]
    caption: str = ""
    log_x: bool = False
    log_y: bool = False
    # Values that the y axis (for bars, their axis) must reach, so that plots can share a scale.
    y_span: tuple[float, float] | None = None


@dataclass(frozen=True)
class Grid:
    """A table in the report, which shows the first rows of a long one."""

    title: str
    frame: pd.DataFrame
    caption: str = ""

    @classmethod
    def of(cls, title: str, header: list[str], rows: Iterable[Any], caption: str = "") -> Self:
        return cls(title, pd.DataFrame(rows, columns=header), caption)


@dataclass(frozen=True)
class Code:
    text: str


# A bare string is a paragraph.
Block = str | Code | Grid | Plot


@dataclass(frozen=True)
class Chapter:
    """One stage's share of the report, the summary and the MLflow run."""

    topic: Topic
    title: str
    blocks: Sequence[Block] = ()
    findings: Sequence[Finding] = ()
    # Sentences for the verdict: the report's first screen, the terminal and the run's description.
    verdict: Sequence[str] = ()
    # Top-level entries of summary.json.
    summary: Mapping[str, Any] = field(default_factory=dict)
    # Keys are fixed names, never a user's column: MLflow refuses many characters.
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    # Logged to MLflow as tables, by name.
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # Logged to MLflow as JSON documents, by name.
    documents: Mapping[str, Any] = field(default_factory=dict)
    # Written to the output folder and to MLflow, by file name.
    files: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # It is about another model than the main one, so its verdict is told after all the others.
    aside: bool = False
    # What the whole run opens with. Of several, the first counts.
    answer: Answer | None = None


def answer_of(chapters: Sequence[Chapter]) -> Answer | None:
    return next((chapter.answer for chapter in chapters if chapter.answer), None)


def details_of(chapters: Sequence[Chapter]) -> tuple[str, ...]:
    """The sentences of the verdict that follow the answer."""
    ordered = sorted(chapters, key=lambda chapter: chapter.aside)
    return tuple(sentence for chapter in ordered for sentence in chapter.verdict)


def verdict_of(chapters: Sequence[Chapter]) -> tuple[str, ...]:
    """What the terminal, summary.json and the run's description say, the answer first."""
    answer = answer_of(chapters)
    opening = (answer.text, answer.basis) if answer else ()
    return (*filter(None, opening), *details_of(chapters))
