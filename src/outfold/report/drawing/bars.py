"""Horizontal bars or dots, with their intervals."""

import numpy as np
from markupsafe import Markup

from outfold.core.rounding import number
from outfold.report.blocks import Bars, Line, Plot
from outfold.report.drawing import svg
from outfold.report.drawing.axes import Axis, fit_axis, x_ruling
from outfold.report.text_size import text_width
from outfold.report.wording import aligned

_MAX_NAMES = 30  # what fits a plot
# If a name is wider than this, each stands above its bar rather than beside it.
_NAME_ROOM = 0.45 * svg.WIDTH
# An opacity, to end a colour with, at which whiskers show against their bars.
_SEE_THROUGH = "b0"


def draw_bars(plot: Plot) -> svg.Drawing:
    """Any line in the plot is drawn as an upright guide at its first x."""
    series = [mark for mark in plot.marks if isinstance(mark, Bars)]
    guides = [mark for mark in plot.marks if isinstance(mark, Line) and len(mark.x)]
    names = [str(name) for name in list(series[0].names)[:_MAX_NAMES]]
    ends = [edge for bars in series for edge in (bars.values, bars.low, bars.high)]
    shown = [np.asarray(edge)[: len(names)] for edge in ends if edge is not None]
    zero = None if series[0].dots else [0.0]
    axis = fit_axis([*shown, *(guide.x for guide in guides), zero, plot.y_span], plot.log_x, most=5)

    widest = max(map(text_width, names), default=0)
    above = widest > _NAME_ROOM
    figures = aligned(np.asarray(series[0].values, float)[: len(names)].tolist())
    figures = figures if len(series) == 1 else []
    left = 12 if above else 10 + widest
    right = svg.WIDTH - 12 - max(map(text_width, figures), default=0)
    pitch = max(20, 9 * len(series) + 7, 60 / max(len(names), 1))

    texts, middles = svg.lines(0, 0, plot.y_label, "start tick"), []
    top = bottom = 4.0 + svg.LINE * len(texts)
    for row, name in enumerate(names):
        if above:
            texts += (written := svg.lines(0, bottom + 2, name, "halo"))
            bottom += svg.LINE * len(written)
        middles.append(bottom + pitch / 2)
        bottom += pitch
        if not above:
            texts.append(svg.label(left - 7, middles[-1] + 4, name, "end"))
        if figures:
            texts.append(svg.label(svg.WIDTH - 1, middles[-1] + 4, figures[row], "end tick"))

    parts, legend = x_ruling(axis, left, right, top, bottom), []
    thickness = min(13, (pitch - 7) / len(series))
    for index, bars in enumerate(series):
        offset = (index - (len(series) - 1) / 2) * thickness
        colour = svg.colour(index) + _SEE_THROUGH
        levels = [middle + offset for middle in middles]
        parts += _series(bars, axis, (left, right), levels, thickness, colour)
        if bars.label:
            sample = _dot(0, 0, colour) if bars.dots else svg.box(-9, -5, 18, 10, colour)
            legend.append((svg.swatch(sample), bars.label))
    paints = svg.guide_paints(guide.label for guide in guides)
    for guide in guides:
        x, paint = axis.place(guide.x, left, right)[0], paints[guide.label]
        parts.append(f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" {paint}/>')
        if guide.label:
            legend.append((svg.swatch(f'<path d="M0-6v12" {paint}/>'), guide.label))
    x_title = svg.x_title(left, right, bottom + 21, plot.x_label)
    parts += [svg.segment(left, bottom, right, bottom, "axis"), *texts, *x_title]
    count, height = len(series[0].names), bottom + 24 + svg.LINE * len(x_title)
    note = f"Shows the first {len(names)} of {count:,}." if count > len(names) else ""
    return svg.Drawing(svg.picture(svg.WIDTH, height, plot.title, parts), tuple(legend), note)


def draw_gauge(value: float, low: float, high: float, baseline: float) -> Markup:
    """The first screen's picture: the score and its interval beside the baseline."""
    width, middle = svg.WIDTH, 32
    values = [value, low, high, baseline]
    at, start, end, base = fit_axis([values]).place(values, 80, width - 80)
    parts = [
        svg.segment(10, middle, width - 10, middle, "axis"),
        svg.box(start, middle - 7, end - start, 14, "#a9d1ea"),
        f'<circle cx="{at:.1f}" cy="{middle}" r="6" fill="{svg.colour(0)}"/>',
        svg.label(at, middle - 15, f"this model: {number(value)}", "mid strong"),
        svg.box(base - 1.5, middle - 10, 3, 20, svg.GREY),
        svg.label(base, middle + 26, f"baseline: {number(baseline)}"),
    ]
    return svg.picture(width, 64, "The score and its interval beside the baseline", parts)


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}"/>'


def _series(
    bars: Bars,
    axis: Axis,
    span: tuple[float, float],
    middles: list[float],
    thickness: float,
    colour: str,
) -> list[str]:
    origin = span[0] if axis.log else axis.place([0.0], *span)[0]
    parts = []
    for x, y in zip(axis.place(bars.values, *span), middles, strict=False):
        if np.isnan(x):
            continue
        if bars.dots:
            parts.append(_dot(x, y, colour))
        else:
            parts.append(svg.box(origin, y - thickness / 2, x - origin, thickness, colour))
    if bars.low is not None and bars.high is not None:
        lows, highs = axis.place(bars.low, *span), axis.place(bars.high, *span)
        for low, high, y in zip(lows, highs, middles, strict=False):
            if not np.isnan(low + high):
                path = f"M{low:.1f} {y - 3:.1f}v6m0-3H{high:.1f}m0-3v6"
                parts.append(f'<path d="{path}" class="whisker"/>')
    return parts
