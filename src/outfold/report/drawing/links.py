"""A tree of tables, each in a box, joined by labelled lines."""

from outfold.report.blocks import Links, Plot
from outfold.report.drawing import svg
from outfold.report.text_size import text_width

_HEIGHT, _INDENT, _MARGIN = 24, 22, 8  # of a box
_FILL = "#dcebf5"


def draw_links(plot: Plot, links: Links) -> svg.Drawing:
    """Laid out as an outline, so that any number of tables fits the page's width."""
    parts: list[str] = []

    def place(node: int, x: float, y: float) -> float:
        """Returns where the next box can start."""
        name, room = links.names[node], svg.WIDTH - x - 2 * _MARGIN
        parts.append(svg.box(x, y, min(text_width(name), room) + 2 * _MARGIN, _HEIGHT, _FILL))
        parts.append(svg.label(x + _MARGIN, y + _HEIGHT / 2 + 4, name, "start", room))
        note = svg.lines(x + 2 * _MARGIN, y + _HEIGHT, links.notes[node], "start tick", room)
        parts.extend(note)
        below, stem = y + _HEIGHT + svg.LINE * len(note) + _MARGIN, x + _MARGIN
        for child, parent in enumerate(links.parents):
            if parent == node:
                middle = below + _HEIGHT / 2
                parts.append(svg.segment(stem, y + _HEIGHT, stem, middle, "axis"))
                parts.append(svg.segment(stem, middle, x + _INDENT, middle, "axis"))
                below = place(child, x + _INDENT, below)
        return below

    height = place(0, 0, 0)
    return svg.Drawing(svg.picture(svg.WIDTH, height, plot.title, parts))
