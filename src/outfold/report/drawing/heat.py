"""A matrix as shaded cells, with its values written in where they fit."""

import numpy as np

from outfold.core.rounding import number
from outfold.report.blocks import Heat, Plot
from outfold.report.drawing import svg
from outfold.report.text_size import text_width

_MAX_CELLS, _NAME_ROOM = 40, 170  # what fits a plot
_WHITE, _BLUE, _ORANGE = np.array([[247, 249, 251], [0, 94, 150], [190, 84, 0]])


def draw_heat(plot: Plot, heat: Heat) -> svg.Drawing:
    values = np.asarray(heat.values, float)[:_MAX_CELLS, :_MAX_CELLS]
    shades = values if heat.shades is None else np.asarray(heat.shades)[:_MAX_CELLS, :_MAX_CELLS]
    rows, columns = ([str(n) for n in list(ns)[:_MAX_CELLS]] for ns in (heat.rows, heat.columns))
    known = shades[np.isfinite(shades)]
    low, high = float(known.min(initial=0)), float(known.max(initial=0))
    reach = max(-low, high) or 1.0

    wide = len(columns) > 12
    width = 2 * svg.WIDTH if wide else svg.WIDTH
    left = 8 + _room(rows)
    if turned := _room(columns) > (width - left - 2) / max(len(columns), 1) - 2:
        # Turned names reach to the left of their columns.
        left = max(left, 0.71 * _room(columns))
    cell_width = (width - left - 2) / max(len(columns), 1)
    cell_height = float(np.clip(190 / max(len(rows), 1), 20, 80))
    parts = svg.lines(0, 0, plot.y_label, room=width)
    top = 4 + svg.LINE * len(parts)
    bottom = top + cell_height * len(rows)

    for (row, column), value in np.ndenumerate(values):
        if not np.isfinite(value + shades[row, column]):
            continue
        x, y = left + column * cell_width, top + row * cell_height
        strength = shades[row, column] / reach
        parts.append(svg.box(x, y, cell_width - 1, cell_height - 1, _shade(strength)))
        figure = number(value, 2)
        if (value or values.size <= 36) and text_width(figure) < cell_width - 1:
            style = "mid pale" if abs(strength) > 0.65 else "mid"
            parts.append(svg.label(x + cell_width / 2, y + cell_height / 2 + 4, figure, style))
    for row, name in enumerate(rows):
        y = top + 4 + (row + 0.5) * cell_height
        parts.append(svg.label(left - 6, y, name, "end tick", _NAME_ROOM))
    for column, name in enumerate(columns):
        x = left + (column + 0.5) * cell_width
        style, turn = ("end tick", -45) if turned else ("mid tick", 0)
        parts.append(svg.label(x + 3 * turned, bottom + 14, name, style, _NAME_ROOM, turn))
    below = bottom + 21 + 0.71 * _room(columns) * turned
    parts += (x_title := svg.x_title(left, width, below, plot.x_label, width))
    height = below + 3 + svg.LINE * len(x_title)
    steps = dict.fromkeys((low, low / 2, 0.0, high / 2, high))
    legend = [
        (svg.swatch(svg.box(-9, -6, 18, 12, _shade(at / reach))), number(at, 2)) for at in steps
    ]
    if heat.label:
        legend[-1] = (legend[-1][0], f"{legend[-1][1]} ({heat.label})")
    cut = np.shape(heat.values) != values.shape
    note = f"Shows the first {len(rows)} rows and {len(columns)} columns." if cut else ""
    return svg.Drawing(svg.picture(width, height, plot.title, parts), tuple(legend), note, wide)


def _room(names: list[str]) -> float:
    return min(max(map(text_width, names), default=0), _NAME_ROOM)


def _shade(strength: float) -> str:
    """Blue above zero and orange below, deeper with distance."""
    deepest = _BLUE if strength >= 0 else _ORANGE
    return "#" + bytes((_WHITE + abs(strength) * (deepest - _WHITE)).astype(np.uint8)).hex()
