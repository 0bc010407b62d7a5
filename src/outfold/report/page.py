"""Chapters as one HTML file that needs neither a network nor JavaScript."""

import math
import re
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import groupby
from typing import Any, get_args

import jinja2
from markupsafe import Markup

from outfold.core.rounding import metric_label, number
from outfold.data.notes import counted
from outfold.report.blocks import (
    Bars,
    Block,
    Chapter,
    Grid,
    Heat,
    Links,
    Plot,
    Topic,
    answer_of,
    details_of,
)
from outfold.report.drawing.bars import draw_bars, draw_gauge
from outfold.report.drawing.heat import draw_heat
from outfold.report.drawing.links import draw_links
from outfold.report.drawing.svg import Drawing
from outfold.report.drawing.xy import draw_xy
from outfold.report.grids import WIDTH_STEPS, cells_of
from outfold.report.wording import shorten

# Where no model was scored, these are what the reader came for.
_FINDINGS_FIRST = ("patterns", "diagnostics", "drift")
_SEVERITY = ("failed", "warned", "note", "not_run", "passed")
_LONGEST_WORD = 32  # characters that fit a line of a phone


def render_page(title: str, chapters: Sequence[Chapter]) -> str:
    """The verdict keeps the order of the chapters; the rest of the page is ordered by topic."""
    anchored = [(f"chapter-{index}", chapter) for index, chapter in enumerate(chapters, 1)]
    score = _headline_score(chapters)
    topics = dict.fromkeys((*(() if score else _FINDINGS_FIRST), *get_args(Topic)))
    shown = [(anchor, each) for anchor, each in anchored if each.blocks or each.findings]
    by_topic = {topic: [pair for pair in shown if pair[1].topic == topic] for topic in topics}
    findings = [(anchor, finding) for anchor, chapter in anchored for finding in chapter.findings]
    sections = {topic: members for topic, members in by_topic.items() if members}
    # The rest starts folded.
    unfolded = {anchor for anchor, each in shown if any(f.raised for f in each.findings)}
    unfolded |= {anchor for anchor, each in shown if score and each.summary.get("score")}
    if not score or "forecast" in sections:
        unfolded |= {anchor for anchor, _ in next(iter(sections.values()), [])}
    return _template().render(
        title=title,
        score=score,
        answer=answer_of(chapters),
        verdict=details_of(chapters),
        findings=sorted(findings, key=lambda pair: _SEVERITY.index(pair[1].badge)),
        sections=sections,
        unfolded=unfolded,
        width_steps=WIDTH_STEPS,
    )


def notebook_view(page: str) -> str:
    """A page in a frame of its own, so that its styles and the notebook's stay apart."""
    # Without this base, the page's own links would load the notebook inside the frame.
    framed = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe srcdoc="{escape(framed)}" sandbox title="Outfold report" '
        'style="width:100%;height:720px;border:1px solid #d9dee4"></iframe>'
    )


def draw(plot: Plot) -> Drawing:
    for mark in plot.marks:
        if isinstance(mark, Heat):
            return draw_heat(plot, mark)
        if isinstance(mark, Links):
            return draw_links(plot, mark)
        if isinstance(mark, Bars):
            return draw_bars(plot)
    return draw_xy(plot)


def _headline_score(chapters: Sequence[Chapter]) -> dict[str, Any] | None:
    score: dict[str, Any] = next(
        (c.summary["score"] for c in chapters if c.summary.get("score")), {}
    )
    values: list[Any] = [score.get(key) for key in ("value", "low", "high", "baseline")]
    if any(value is None or not math.isfinite(value) for value in values):
        return None
    return {**score, "gauge": draw_gauge(*values)}


def _runs(blocks: Sequence[Block]) -> list[tuple[bool, list[Block]]]:
    """Neighbouring figures, which can stand side by side, and the text between them."""
    return [(figures, list(run)) for figures, run in groupby(blocks, _is_figure)]


def _opening(blocks: Sequence[Block]) -> int:
    """How many blocks to show of a chapter that is mostly folded away."""
    figures = [place for place, block in enumerate(blocks) if _is_figure(block)]
    return figures[1] + 1 if len(figures) > 3 else len(blocks)


def _contents(chapter: Chapter) -> str:
    """What a folded chapter holds."""
    counts = {
        "plot": sum(isinstance(block, Plot) for block in chapter.blocks),
        "table": sum(isinstance(block, Grid) for block in chapter.blocks),
        "check": len(chapter.findings),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _unbroken(text: str) -> Markup:
    """A number stays on one line, and a very long name or path breaks where its words meet."""

    def marked(token: str) -> str:
        if len(token) > _LONGEST_WORD:
            return Markup("<wbr>").join(re.split(r"(?<=[_/])", token))
        # A browser would break a date, a range or 9.5e-12 after the dash.
        whole = re.search(r"\w[-\u2013]\d", token)
        return Markup('<span class="whole">{}</span>').format(token) if whole else token

    return Markup(" ").join(map(marked, text.split(" ")))


def _is_figure(block: Block) -> bool:
    return isinstance(block, Plot | Grid)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("outfold.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "by_severity": lambda findings: sorted(findings, key=lambda f: _SEVERITY.index(f.badge)),
        "cells": cells_of,
        "contents": _contents,
        "draw": draw,
        "metric": metric_label,
        "figure": number,
        "opening": _opening,
        "runs": _runs,
        "shorten": shorten,
        "unbroken": _unbroken,
    }
    return environment.get_template("page.html")
