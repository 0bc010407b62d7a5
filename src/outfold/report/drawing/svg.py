"""The few SVG elements that plots are made of. Every string from outside passes `label`."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from unicodedata import east_asian_width

from markupsafe import Markup

from outfold.core.arrays import Floats
from outfold.report.wording import shorten

WIDTH = 460  # of a plot, so that two stand side by side on the page
# The mean width of a character of plot text, with room to spare.
CHARACTER = 6.7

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
RING = "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0"


@dataclass(frozen=True)
class Drawing:
    svg: Markup
    # A small picture of each labelled mark, with its label.
    legend: tuple[tuple[Markup, str], ...] = ()
    # What the drawing left out, for the caption.
    note: str = ""
    wide: bool = False


def text_width(text: str) -> float:
    """Capitals are wider than other letters, and East Asian characters wider still."""
    return CHARACTER * sum(
        1.8 if east_asian_width(c) == "W" else 1.25 if c.isupper() else 1 for c in text
    )


def colour(series: int) -> str:
    return _COLOURS[series % len(_COLOURS)]


def shape(series: int) -> str:
    """Shapes and colours cycle out of step, so 35 series all look different."""
    return _SHAPES[series % len(_SHAPES)]


def picture(width: float, height: float, title: str, parts: Iterable[str]) -> Markup:
    return Markup(
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
    )


def swatch(part: str) -> Markup:
    return Markup(f'<svg viewBox="-9 -6 18 12" aria-hidden="true">{part}</svg>')


def label(
    x: float, y: float, text: str, style: str = "mid", most: int = 70, turn: int = 0, full: str = ""
) -> str:
    """Text of at most `most` characters. Whatever is cut shows when the pointer rests on it."""
    shown = shorten(text, most)
    whole = full or text
    tip = f"<title>{escape(shorten(whole, 500))}</title>" if shown != whole else ""
    turned = f' transform="rotate({turn} {x:.0f} {y:.0f})"' if turn else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}"{turned}>{escape(shown)}{tip}</text>'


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
