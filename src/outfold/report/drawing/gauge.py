"""The first screen's picture: the score and its interval beside the baseline."""

import numpy as np
from markupsafe import Markup

from outfold.report.drawing import svg
from outfold.report.drawing.axes import fit_axis
from outfold.report.wording import number

_WIDTH = 340
_LEFT, _RIGHT, _MIDDLE = 60, _WIDTH - 60, 32


def draw_gauge(value: float, low: float, high: float, baseline: float) -> Markup:
    values = np.array([value, low, high, baseline])
    at, start, end, base = fit_axis([values]).place(values, _LEFT, _RIGHT)
    parts = [
        svg.segment(10, _MIDDLE, _WIDTH - 10, _MIDDLE, "axis"),
        svg.box(start, _MIDDLE - 7, end - start, 14, "#a9d1ea"),
        f'<circle cx="{at:.1f}" cy="{_MIDDLE}" r="6" fill="{svg.colour(0)}"/>',
        svg.label(at, _MIDDLE - 15, f"this model: {number(value)}", "mid strong"),
        svg.box(base - 1.5, _MIDDLE - 10, 3, 20, svg.GREY),
        svg.label(base, _MIDDLE + 26, f"no features: {number(baseline)}"),
    ]
    return svg.picture(_WIDTH, 64, "The score and its interval beside the baseline", parts)
