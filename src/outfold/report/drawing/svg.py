"""The few SVG elements that plots are made of. Every string from outside passes `label`."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from markupsafe import Markup

from outfold.core.arrays import Floats
from outfold.report.text_size import fitted, text_width, wrapped
from outfold.report.wording import shorten

# Of a plot. page.css shows it at no less than 320 px, where its text is 10 px high.
WIDTH = 380
LINE = 15  # from one line of text to the next

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333")
GREY = "#56606c"
# Closed outlines around the pen: circle, triangle, square, diamond, inverted triangle.
_SHAPES = (
    "m-2.4 0a2.4 2.4 0 1 0 4.8 0a2.4 2.4 0 1 0-4.8 0",
    "m0-3.4l3.2 5.6h-6.4z",
    "m-2.3-2.3h4.6v4.6h-4.6z",
    "m0-3.4l3.2 3.4-3.2 3.4-3.2-3.4z",
    "m0 3.4l3.2-5.6h-6.4z",
)
# Open outlines, which single points out: a ring, a square, a diamond.
_RINGS = ("m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", "m-4-4h8v8h-8z", "m0-5l5 5-5 5-5-5z")
_GUIDE_DASHES = ("4 4", "1.5 3", "9 3")


@dataclass(frozen=True)
class Drawing:
    svg: Markup
    # A small picture of each labelled mark, with its label.
    legend: tuple[tuple[Markup, str], ...] = ()
    # What the drawing left out, for the caption.
    note: str = ""
    wide: bool = False


def colour(series: int) -> str:
    return _COLOURS[series % len(_COLOURS)]


def shape(series: int) -> str:
    """Shapes and colours cycle out of step, so 35 series all look different."""
    return _SHAPES[series % len(_SHAPES)]


def ring(series: int) -> str:
    return _RINGS[series % len(_RINGS)]


def guide_paints(labels: Iterable[str]) -> dict[str, str]:
    """The attributes of each guide's path, by its label. Those without one share a style."""
    ordered = sorted(dict.fromkeys(labels), key=bool)
    return {
        text: f'class="guide" stroke="{GREY}" '
        f'stroke-dasharray="{_GUIDE_DASHES[at % len(_GUIDE_DASHES)]}"'
        for at, text in enumerate(ordered)
    }


def picture(width: float, height: float, title: str, parts: Iterable[str]) -> Markup:
    return Markup(
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
    )


def swatch(part: str) -> Markup:
    return Markup(f'<svg viewBox="-12 -6 24 12" aria-hidden="true">{part}</svg>')


def label(
    x: float,
    y: float,
    text: str,
    style: str = "mid",
    room: float = WIDTH,
    turn: int = 0,
    full: str = "",
) -> str:
    """Text no wider than `room`. Whatever is cut shows when the pointer rests on it."""
    shown = fitted(text, room)
    whole = full or text
    tip = f"<title>{escape(shorten(whole, 500))}</title>" if shown != whole else ""
    turned = f' transform="rotate({turn} {x:.0f} {y:.0f})"' if turn else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}"{turned}>{escape(shown)}{tip}</text>'


def lines(x: float, top: float, text: str, style: str = "start", room: float = WIDTH) -> list[str]:
    """Wrapped text, one part for each `LINE` that it takes from `top` down."""
    return [
        label(x, top + LINE * number - 3, line, style, room, full=text)
        for number, line in enumerate(wrapped(text, room), 1)
    ]


def x_title(left: float, right: float, top: float, text: str, width: float = WIDTH) -> list[str]:
    """Under the middle of its axis, or as near to that as its length allows."""
    half = min(text_width(text), width) / 2
    return lines(min(max((left + right) / 2, half), width - half), top, text, "mid", width)


def segment(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" class="{style}"/>'


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<path d="M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z" fill="{fill}"/>'


def trail(x: Floats, y: Floats) -> str:
    """The path through these points."""
    return "M" + " ".join(f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def stamps(x: Floats, y: Floats, outline: str) -> str:
    """The path of one outline at each of these points."""
    return "".join(
        f"M{a:.1f} {b:.1f}{outline}" for a, b in zip(x.tolist(), y.tolist(), strict=True)
    )
