"""Lines and scatters on two axes, thinned so that their size does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.report.blocks import Line, Plot, Points
from outfold.report.drawing import svg
from outfold.report.drawing.axes import Axis, fit_axis, x_ruling

_HEIGHT, _TOP, _BOTTOM, _RIGHT = 290, 8, 248, svg.WIDTH - 16
_MAX_POINTS, _MAX_RINGS, _MAX_VERTICES, _MAX_NAMES = 1200, 150, 400, 12  # bound the file's size
_DASHES = ("none", "9 3", "2 3", "9 3 2 3")


@dataclass(frozen=True)
class _Canvas:
    x_axis: Axis
    y_axis: Axis

    @property
    def left(self) -> float:
        return 28 + self.y_axis.label_width

    def x(self, values: Floats) -> Floats:
        return self.x_axis.place(values, self.left, _RIGHT)

    def y(self, values: Floats) -> Floats:
        return self.y_axis.place(values, _BOTTOM, _TOP)


def draw_xy(plot: Plot) -> svg.Drawing:
    lines = [mark for mark in plot.marks if isinstance(mark, Line)]
    scatters = [mark for mark in plot.marks if isinstance(mark, Points)]
    marks: list[Line | Points] = [*scatters, *lines]
    bands = [edge for line in lines for edge in (line.low, line.high)]
    canvas = _Canvas(
        fit_axis([mark.x for mark in marks], plot.log_x),
        fit_axis([*(mark.y for mark in marks), *bands, plot.y_span], plot.log_y),
    )
    parts, legend = _frame(plot, canvas), []
    filled = sum(len(mark.x) for mark in scatters if not mark.marked)
    share = min(1, _MAX_POINTS / max(filled, 1))
    opacity = 0.8 if filled <= 500 else 0.5
    series, shown = 0, 0
    for mark in sorted(marks, key=lambda mark: isinstance(mark, Points) and mark.marked):
        if isinstance(mark, Line):
            part, sample = _line(mark, canvas, series)
            series += not mark.guide
        else:
            x, y = canvas.x(mark.x), canvas.y(mark.y)
            kept = _thin_points(x, y, _MAX_RINGS if mark.marked else int(share * len(x)) + 1)
            outline, paint = svg.shape(series), f'fill="{svg.colour(series)}"'
            if mark.marked:
                outline, paint = svg.RING, 'class="ring"'
            part = f'<path d="{svg.stamps(x[kept], y[kept], outline)}" {paint} '
            part += f'fill-opacity="{opacity}"/>' + _names(mark, x, y, kept)
            scale = 1 if mark.marked else 1.6
            sample = f'<path d="M0 0{outline}" {paint} transform="scale({scale})"/>'
            series += not mark.marked
            shown += 0 if mark.marked else len(kept)
        parts.append(part)
        if mark.label:
            legend.append((svg.swatch(sample), mark.label))
    note = (
        f"Shows {shown:,} of {filled:,} points, the outlying ones among them." if share < 1 else ""
    )
    return svg.Drawing(svg.picture(svg.WIDTH, _HEIGHT, plot.title, parts), tuple(legend), note)


def _frame(plot: Plot, canvas: _Canvas) -> list[str]:
    left = canvas.left
    parts = x_ruling(canvas.x_axis, left, _RIGHT, _TOP, _BOTTOM)
    for y, text in canvas.y_axis.placed_ticks(_BOTTOM, _TOP):
        parts += [
            svg.segment(left, y, _RIGHT, y, "rule"),
            svg.label(left - 6, y + 4, text, "end tick"),
        ]
    return [
        *parts,
        svg.segment(left, _BOTTOM, _RIGHT, _BOTTOM, "axis"),
        svg.label((left + _RIGHT) / 2, _HEIGHT - 7, plot.x_label, most=62),
        svg.label(12, (_TOP + _BOTTOM) / 2, plot.y_label, most=42, turn=-90),
    ]


def _line(line: Line, canvas: _Canvas, series: int) -> tuple[str, str]:
    """The line with its band and dots, and its sample for the legend."""
    x, y = canvas.x(line.x), canvas.y(line.y)
    kept = _thin_line(x, y)
    colour = svg.GREY if line.guide else svg.colour(series)
    dashes = "4 4" if line.guide else _DASHES[max(series - 1, 0) % len(_DASHES)]
    style = "guide" if line.guide else "line"
    paint = f'class="{style}" stroke="{colour}" stroke-dasharray="{dashes}"'
    part = ""
    if line.low is not None and line.high is not None:
        low, high = canvas.y(line.low), canvas.y(line.high)
        if len(band := kept[~np.isnan(low[kept] + high[kept])]):
            outline = svg.trail(np.r_[x[band], x[band][::-1]], np.r_[low[band], high[band][::-1]])
            part += f'<path d="{outline}z" fill="{colour}" class="band" stroke="{colour}"/>'
    if len(kept):
        part += f'<path d="{svg.trail(x[kept], y[kept])}" {paint}/>'
    if line.dots or len(kept) == 1:
        dots = svg.stamps(x[kept], y[kept], svg.shape(series))
        part += f'<path d="{dots}" fill="{colour}" stroke="{colour}"/>'
    return part, f'<path d="M-9 0h18" {paint}/>'


def _thin_line(x: Floats, y: Floats) -> Ints:
    """Both ends, and the highest and lowest value of each stretch, so that no spike is lost."""
    known = np.flatnonzero(~np.isnan(x + y))
    if len(known) <= _MAX_VERTICES:
        return known
    stretches = np.array_split(known, _MAX_VERTICES // 2)
    extremes = [rows[pick(y[rows])] for rows in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([known[0], *extremes, known[-1]])


def _thin_points(x: Floats, y: Floats, most: int) -> Ints:
    """A random sample, and a point from each patch of the page that the sample leaves empty."""
    known = np.flatnonzero(~np.isnan(x + y))
    if len(known) <= most:
        return known
    rng = np.random.default_rng(0)
    sample = rng.choice(len(known), most, replace=False)
    patch = (x[known] // 14 * 32 + y[known] // 14).astype(int)
    kept_in = np.full(patch.max() + 1, -1)
    kept_in[patch] = known
    kept_in[patch[sample]] = -1
    empty = np.flatnonzero(kept_in >= 0)
    sparsest = empty[np.argsort(np.bincount(patch)[empty], kind="stable")[: most // 4 + 1]]
    return np.sort(np.r_[known[sample], kept_in[sparsest]])


def _names(points: Points, x: Floats, y: Floats, kept: Ints) -> str:
    """Names beside the first few points, but for those that would cover another name."""
    taken: list[tuple[float, float, float]] = []
    parts: list[str] = []
    for row in kept[kept < len(points.names)][: 4 * _MAX_NAMES]:
        name = str(points.names[row])
        width = svg.CHARACTER * min(len(name), 20)
        start = x[row] + 7 if x[row] + 7 + width < svg.WIDTH else x[row] - 7 - width
        covers = any(
            abs(y[row] - at) < 11 and a < start + width and start < b for a, b, at in taken
        )
        if name and not covers and len(parts) < _MAX_NAMES:
            taken.append((start, start + width, y[row]))
            parts.append(svg.label(start, y[row] + 4, name, "halo tick", most=20))
    return "".join(parts)
