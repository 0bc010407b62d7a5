"""A matrix as shaded cells, with its values written in where they fit."""

import numpy as np

from outfold.core.rounding import number
from outfold.report.blocks import Heat, Plot
from outfold.report.drawing import svg

_MAX_CELLS, _NAME_LENGTH = 40, 24  # what fits a plot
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
    left = 30 + _room(rows)
    cell_width = min(150, (width - left - 8) / max(len(columns), 1))
    cell_height = float(np.clip(210 / max(len(rows), 1), 20, 90))
    bottom = 4 + cell_height * len(rows)
    turned = _room(columns) > cell_width - 2

    parts = []
    for (row, column), value in np.ndenumerate(values):
        if not np.isfinite(value + shades[row, column]):
            continue
        x, y = left + column * cell_width, 4 + row * cell_height
        strength = shades[row, column] / reach
        parts.append(svg.box(x, y, cell_width - 1, cell_height - 1, _shade(strength)))
        figure = number(value, 2)
        if (value or values.size <= 36) and svg.CHARACTER * len(figure) < cell_width:
            style = "mid pale" if abs(strength) > 0.65 else "mid"
            parts.append(svg.label(x + cell_width / 2, y + cell_height / 2 + 4, figure, style))
    for row, name in enumerate(rows):
        y = 8 + (row + 0.5) * cell_height
        parts.append(svg.label(left - 6, y, name, "end tick", _NAME_LENGTH))
    for column, name in enumerate(columns):
        x = left + (column + 0.5) * cell_width
        style, turn = ("end tick", -45) if turned else ("mid tick", 0)
        parts.append(svg.label(x + 3 * turned, bottom + 14, name, style, _NAME_LENGTH, turn))
    height = bottom + 42 + (0.68 * _room(columns) - 6 if turned else 0)
    parts += [
        svg.label(left + cell_width * len(columns) / 2, height - 7, plot.x_label, most=50),
        svg.label(12, bottom / 2, plot.y_label, most=int(bottom / 6), turn=-90),
    ]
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
    return max((svg.text_width(name[:_NAME_LENGTH]) for name in names), default=0)


def _shade(strength: float) -> str:
    """Blue above zero and orange below, deeper with distance."""
    deepest = _BLUE if strength >= 0 else _ORANGE
    return "#" + bytes((_WHITE + abs(strength) * (deepest - _WHITE)).astype(np.uint8)).hex()
