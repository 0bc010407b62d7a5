"""Horizontal bars or dots, with their intervals."""

import textwrap

import numpy as np
from markupsafe import Markup

from outfold.core.rounding import number
from outfold.report.blocks import Bars, Line, Plot
from outfold.report.drawing import svg
from outfold.report.drawing.axes import Axis, fit_axis, x_ruling
from outfold.report.wording import aligned

_MAX_NAMES, _NAME_LENGTH = 30, 26  # what fits a plot
_TOP = 6  # the margin above the first bar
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

    longest = max(map(len, names), default=0)
    widest = max((svg.text_width(name[:_NAME_LENGTH]) for name in names), default=0)
    figures = aligned(np.asarray(series[0].values, float)[: len(names)].tolist())
    figures = figures if len(series) == 1 else []
    left = (30 if plot.y_label else 12) + min(widest, 0.5 * svg.WIDTH)
    right = svg.WIDTH - 14 - svg.CHARACTER * max(map(len, figures), default=1)
    pitch = max(29 if longest > _NAME_LENGTH else 21, 9 * len(series) + 7, 70 / max(len(names), 1))
    bottom = _TOP + pitch * len(names)

    parts = x_ruling(axis, left, right, _TOP, bottom)
    for row, name in enumerate(names):
        parts += _name(name, left - 7, _TOP + pitch * (row + 0.5) + 4)
    for row, figure in enumerate(figures):
        parts.append(svg.label(svg.WIDTH - 2, _TOP + pitch * (row + 0.5) + 4, figure, "end tick"))
    thickness = min(14, (pitch - 7) / len(series))
    legend = []
    for index, bars in enumerate(series):
        offset = (index - (len(series) - 1) / 2) * thickness
        middles = [_TOP + pitch * (row + 0.5) + offset for row in range(len(names))]
        colour = svg.colour(index) + _SEE_THROUGH
        parts += _series(bars, axis, (left, right), middles, thickness, colour)
        if bars.label:
            legend.append((svg.swatch(svg.box(-6, -5, 12, 10, colour)), bars.label))
    for guide in guides:
        x = axis.place(guide.x, left, right)[0]
        parts.append(svg.segment(x, _TOP, x, bottom, "guide upright"))
        if guide.label:
            legend.append((svg.swatch(svg.segment(-9, 0, 9, 0, "guide upright")), guide.label))
    room = int((svg.WIDTH - (left + right) / 2) * 2 / 6)
    parts += [
        svg.segment(left, bottom, right, bottom, "axis"),
        svg.label((left + right) / 2, bottom + 35, plot.x_label, most=room),
        svg.label(12, bottom / 2 + 8, plot.y_label, most=int(bottom / 6) + 2, turn=-90),
    ]
    count = len(series[0].names)
    note = f"Shows the first {len(names)} of {count:,}." if count > len(names) else ""
    return svg.Drawing(svg.picture(svg.WIDTH, bottom + 42, plot.title, parts), tuple(legend), note)


def draw_gauge(value: float, low: float, high: float, baseline: float) -> Markup:
    """The first screen's picture: the score and its interval beside the baseline."""
    width, middle = 340, 32
    values = [value, low, high, baseline]
    at, start, end, base = fit_axis([values]).place(values, 60, width - 60)
    parts = [
        svg.segment(10, middle, width - 10, middle, "axis"),
        svg.box(start, middle - 7, end - start, 14, "#a9d1ea"),
        f'<circle cx="{at:.1f}" cy="{middle}" r="6" fill="{svg.colour(0)}"/>',
        svg.label(at, middle - 15, f"this model: {number(value)}", "mid strong"),
        svg.box(base - 1.5, middle - 10, 3, 20, svg.GREY),
        svg.label(base, middle + 26, f"baseline: {number(baseline)}"),
    ]
    return svg.picture(width, 64, "The score and its interval beside the baseline", parts)


def _name(name: str, x: float, y: float) -> list[str]:
    if len(name) <= _NAME_LENGTH:
        return [svg.label(x, y, name, "end")]
    first = next(iter(textwrap.wrap(name, _NAME_LENGTH)), "")
    return [
        svg.label(x, y - 6, first, "end", full=name),
        svg.label(x, y + 6, name[len(first) :].strip(), "end", _NAME_LENGTH, full=name),
    ]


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
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}"/>')
        else:
            parts.append(svg.box(origin, y - thickness / 2, x - origin, thickness, colour))
    if bars.low is not None and bars.high is not None:
        lows, highs = axis.place(bars.low, *span), axis.place(bars.high, *span)
        for low, high, y in zip(lows, highs, middles, strict=False):
            if not np.isnan(low + high):
                path = f"M{low:.1f} {y - 3:.1f}v6m0-3H{high:.1f}m0-3v6"
                parts.append(f'<path d="{path}" class="whisker"/>')
    return parts
