"""Lines and scatters on two axes, thinned so that their size does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.report.blocks import Line, Plot, Points
from outfold.report.drawing import svg
from outfold.report.drawing.axes import Axis, fit_axis, x_ruling
from outfold.report.text_size import fitted, text_width

_HEIGHT, _RIGHT, _NAME_ROOM = 205, svg.WIDTH - 14, 130  # of the plotting area, and of a name
_MAX_POINTS, _MAX_RINGS, _MAX_VERTICES, _MAX_NAMES = 1200, 150, 400, 12  # bound the file's size
_DASHES = ("none", "9 3", "2 3", "9 3 2 3")


@dataclass(frozen=True)
class _Canvas:
    x_axis: Axis
    y_axis: Axis
    top: float

    @property
    def left(self) -> float:
        return 8 + self.y_axis.label_width

    @property
    def bottom(self) -> float:
        return self.top + _HEIGHT

    def x(self, values: Floats) -> Floats:
        return self.x_axis.place(values, self.left, _RIGHT)

    def y(self, values: Floats) -> Floats:
        return self.y_axis.place(values, self.bottom, self.top)


def draw_xy(plot: Plot) -> svg.Drawing:
    lines = [mark for mark in plot.marks if isinstance(mark, Line)]
    scatters = [mark for mark in plot.marks if isinstance(mark, Points)]
    marks: list[Line | Points] = [*scatters, *lines]
    bands = [edge for line in lines for edge in (line.low, line.high)]
    # Level above its axis, where it has the plot's whole width.
    parts = svg.lines(0, 0, plot.y_label)
    canvas = _Canvas(
        fit_axis([mark.x for mark in marks], plot.log_x),
        fit_axis([*(mark.y for mark in marks), *bands, plot.y_span], plot.log_y),
        10 + svg.LINE * len(parts),
    )
    x_title = svg.x_title(canvas.left, _RIGHT, canvas.bottom + 21, plot.x_label)
    parts += [*_frame(canvas), *x_title]
    filled = sum(len(mark.x) for mark in scatters if not mark.marked)
    share = min(1, _MAX_POINTS / max(filled, 1))
    opacity = 0.8 if filled <= 500 else 0.5
    guides = svg.guide_paints(line.label for line in lines if line.guide)
    series, rings, shown = 0, 0, 0
    legend, names, notes = [], list[tuple[float, float, str]](), []
    for mark in sorted(marks, key=lambda mark: isinstance(mark, Points) and mark.marked):
        if isinstance(mark, Line):
            part, sample = _line(mark, canvas, series, guides[mark.label] if mark.guide else "")
            series += not mark.guide
        else:
            x, y = canvas.x(mark.x), canvas.y(mark.y)
            kept = _thin_points(x, y, _MAX_RINGS if mark.marked else int(share * len(x)) + 1)
            outline = svg.shape(series)
            paint = f'fill="{svg.colour(series)}" fill-opacity="{opacity}"'
            if mark.marked:
                outline, paint = svg.ring(rings), 'class="ring"'
                notes += [f"Rings {len(kept):,} of {len(x):,} points."] * (len(x) > _MAX_RINGS)
            part = f'<path d="{svg.stamps(x[kept], y[kept], outline)}" {paint}/>'
            scale = 1 if mark.marked else 1.4
            sample = f'<path d="M0 0{outline}" {paint} transform="scale({scale})"/>'
            named = kept[kept < len(mark.names)][: 4 * _MAX_NAMES]
            names += [(x[row], y[row], str(mark.names[row])) for row in named]
            series, rings = series + (not mark.marked), rings + mark.marked
            shown += 0 if mark.marked else len(kept)
        parts.append(part)
        if mark.label and len(mark.x):
            legend.append((svg.swatch(sample), mark.label))
    if share < 1:
        notes.insert(0, f"Shows {shown:,} of {filled:,} points, the outlying ones among them.")
    height = canvas.bottom + 24 + svg.LINE * len(x_title)
    picture = svg.picture(svg.WIDTH, height, plot.title, [*parts, *_names(names, canvas)])
    return svg.Drawing(picture, tuple(dict.fromkeys(legend)), " ".join(notes))


def _frame(canvas: _Canvas) -> list[str]:
    left, bottom = canvas.left, canvas.bottom
    parts = x_ruling(canvas.x_axis, left, _RIGHT, canvas.top, bottom)
    for y, text in canvas.y_axis.placed_ticks(bottom, canvas.top):
        parts += [
            svg.segment(left, y, _RIGHT, y, "rule"),
            svg.label(left - 6, y + 4, text, "end tick"),
        ]
    return [*parts, svg.segment(left, bottom, _RIGHT, bottom, "axis")]


def _line(line: Line, canvas: _Canvas, series: int, guide_paint: str) -> tuple[str, str]:
    """The line with its band and dots, and the same in small for the legend."""
    x, y = canvas.x(line.x), canvas.y(line.y)
    kept = _thin_line(x, y)
    colour = svg.GREY if line.guide else svg.colour(series)
    dashes = _DASHES[max(series - 1, 0) % len(_DASHES)]
    paint = guide_paint or f'class="line" stroke="{colour}" stroke-dasharray="{dashes}"'
    # Each layer's path in the plot, its path in the legend, and how both are painted.
    layers = []
    if line.low is not None and line.high is not None:
        low, high = canvas.y(line.low), canvas.y(line.high)
        if len(band := kept[~np.isnan(low[kept] + high[kept])]):
            outline = svg.trail(np.r_[x[band], x[band][::-1]], np.r_[low[band], high[band][::-1]])
            fill = f'fill="{colour}" class="band" stroke="{colour}"'
            layers.append((f"{outline}z", "M-12-5h24v10h-24z", fill))
    if len(kept):
        layers.append((svg.trail(x[kept], y[kept]), "M-12 0h24", paint))
    if line.dots or len(kept) == 1:
        dot, fill = svg.shape(series), f'fill="{colour}" stroke="{colour}"'
        layers.append((svg.stamps(x[kept], y[kept], dot), f"M0 0{dot}", fill))
    return (
        "".join(f'<path d="{path}" {how}/>' for path, _, how in layers),
        "".join(f'<path d="{path}" {how}/>' for _, path, how in layers),
    )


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


def _names(names: list[tuple[float, float, str]], canvas: _Canvas) -> list[str]:
    """Names beside their points, but for those that would cover another name."""
    taken: list[tuple[float, float, float]] = []
    parts: list[str] = []
    for x, y, name in names:
        width = text_width(fitted(name, _NAME_ROOM))
        start = x + 7 if x + 7 + width < svg.WIDTH else x - 7 - width
        y = min(y, canvas.bottom - 6)
        covers = any(abs(y - at) < 14 and a < start + width and start < b for a, b, at in taken)
        if name and not covers and len(parts) < _MAX_NAMES:
            taken.append((start, start + width, y))
            parts.append(svg.label(start, y + 4, name, "halo tick", _NAME_ROOM))
    return parts
