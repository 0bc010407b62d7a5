"""How often held-out values fell below each predicted quantile, overall and in segments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outfold.analysis.assessment.quantile_coverage import QuantileCoverage, Segment
from outfold.report.blocks import Block, Chapter, Grid, Line, Plot

_MAX_SEGMENTS, _MAX_LEVELS = 8, 5  # what a table can show
_NOTABLE_TIES = 0.005  # a smaller share does not show in a percentage
_WIDTH = "The width is from the lowest predicted quantile to the highest."


def quantiles_chapter(coverage: QuantileCoverage) -> Chapter:
    levels = coverage.overall.levels
    keys = ["level", "covered", "low", "high", "below", "pinball"]
    entries = [{key: getattr(each, key) for key in keys} for each in levels]
    table = pd.DataFrame(entries)
    shown = (
        table[keys[1:5]]
        .map("{:.1%}".format)
        .set_axis(["at or below", "95% from", "95% to", "strictly below"], axis=1)
    )
    shown.insert(0, "level", table["level"].astype(str))
    shown["pinball loss"] = table["pinball"]
    caption = (
        "The share of held-out rows whose value was at or below its predicted quantile, which "
        "should equal the level. These pinball losses have no bias correction, unlike the score."
    )
    ends = dict.fromkeys([levels[0], levels[-1]])
    verdict = " and ".join(f"the {e.level} quantile in {e.covered:.1%}" for e in ends)
    verdict = f"The value was at or below {verdict} of held-out rows."
    if any(each.covered - each.below > _NOTABLE_TIES for each in levels):
        caption += (
            " The target has ties, so a quantile is right if its level lies between the two shares."
        )
        verdict += " Those shares include ties."
    else:
        shown = shown.drop(columns="strictly below")
    blocks: list[Block] = [Grid("Coverage by level", shown, caption)]
    if coverage.by_prediction:
        blocks += [
            _plot(coverage.by_prediction),
            _grid("Coverage by predicted median", coverage.by_prediction, _WIDTH),
        ]
    if coverage.by_feature:
        caption = (
            f"The furthest from their levels, of {len(coverage.by_feature)} segments of the "
            f"features. The worst of so many is somewhat off by chance. {_WIDTH}"
        )
        blocks.append(_grid("Coverage by segment", coverage.by_feature[:_MAX_SEGMENTS], caption))
    metrics = {f"coverage_{each.level}": each.covered for each in levels}
    return Chapter(
        "errors",
        "How well the quantiles cover",
        blocks,
        [coverage.finding],
        [verdict],
        {"quantiles": entries},
        metrics,
        tables={"quantiles": table},
    )


def _shown(segments: Sequence[Segment]) -> list[int]:
    count = len(segments[0].levels)
    return np.unique(
        np.linspace(0, count - 1, min(count, _MAX_LEVELS)).round().astype(int)
    ).tolist()


def _grid(title: str, segments: Sequence[Segment], caption: str) -> Grid:
    shown = _shown(segments)
    header = ["segment", "rows", *(f"covered at {segments[0].levels[at].level}" for at in shown)]

    def cell(segment: Segment, at: int) -> str:
        each = segment.levels[at]
        tied = each.covered - each.below > _NOTABLE_TIES
        return f"{each.below:.0%} to {each.covered:.0%}" if tied else f"{each.covered:.1%}"

    rows = [(s.name, s.rows, *(cell(s, at) for at in shown), s.width) for s in segments]
    return Grid.of(title, [*header, "mean width"], rows, caption)


def _plot(segments: Sequence[Segment]) -> Plot:
    marks = []
    for at in _shown(segments):
        levels = [segment.levels[at] for segment in segments]
        covered, low, high = np.array([(e.covered, e.low, e.high) for e in levels]).T
        x = np.arange(1.0, len(segments) + 1)
        marks += [
            Line(x, covered, f"quantile {levels[0].level}", low, high, dots=True),
            Line.across(x, levels[0].level, "its level"),
        ]
    caption = "Each 95% band should hold its level. Ties in the target can lift it above."
    axes = "equal groups of rows, by predicted median", "share at or below the quantile"
    return Plot("Coverage along the predictions", *axes, marks, caption, y_span=(0, 1))
