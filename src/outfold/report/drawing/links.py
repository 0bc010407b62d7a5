"""A tree of tables, each in a box, joined by labelled lines."""

from outfold.report.blocks import Links, Plot
from outfold.report.drawing.svg import WIDTH, Drawing, box, label, picture, segment, text_width

_ROW, _HEIGHT, _INDENT, _MARGIN, _LETTERS = 38, 24, 26, 8, 18
_FILL = "#dcebf5"


def draw_links(plot: Plot, links: Links) -> Drawing:
    """Laid out as an outline, so that any number of tables fits the page's width."""
    parts: list[str] = []
    placed: list[int] = []

    def place(node: int, depth: int, above: float | None) -> None:
        x, y = _MARGIN + _INDENT * depth, _MARGIN + _ROW * len(placed)
        placed.append(node)
        name, middle = links.names[node], y + _HEIGHT / 2
        width = text_width(name[:_LETTERS]) + 2 * _MARGIN
        if above is not None:
            stem = x - _INDENT + _MARGIN
            parts.append(segment(stem, above + _HEIGHT, stem, middle, "axis"))
            parts.append(segment(stem, middle, x, middle, "axis"))
        parts.append(box(x, y, width, _HEIGHT, _FILL))
        parts.append(label(x + width / 2, middle + 4, name, most=_LETTERS))
        start = x + width + _MARGIN
        room = int((WIDTH - start) / text_width("a"))
        parts.append(label(start, middle + 4, links.notes[node], "start", max(room, 10)))
        for child, parent in enumerate(links.parents):
            if parent == node:
                place(child, depth + 1, y)

    place(0, 0, None)
    return Drawing(picture(WIDTH, _ROW * len(placed), plot.title, parts))
