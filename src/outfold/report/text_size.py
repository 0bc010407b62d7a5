"""How wide text is, without a browser, and how to fit it into a given width."""

import re
from unicodedata import east_asian_width

from outfold.report.wording import shorten

# In ems, rounded up from DejaVu Sans, the widest font that a browser commonly falls back on.
_EMS = dict.fromkeys("ijlI.,:;'|/ ", 0.33) | dict.fromkeys("frt!-()[]", 0.41)
_EMS |= dict.fromkeys("mwMW%@&…—", 1.0) | dict.fromkeys("<>=+±×≤≥#~^", 0.84)
_LETTER, _CAPITAL, _IDEOGRAPH = 0.64, 0.76, 1.05
PLOT_FONT = 12  # the size of a plot's text, in the plot's own units


def text_width(text: str, size: float = PLOT_FONT) -> float:
    return size * sum(_EMS.get(each) or _other(each) for each in text)


def _other(character: str) -> float:
    if east_asian_width(character) in "WF":
        return _IDEOGRAPH
    return _CAPITAL if character.isupper() else _LETTER


def fitted(text: str, room: float) -> str:
    """With an ellipsis in place of what does not fit."""
    most = min(len(text), int(room))
    while most > 1 and text_width(shorten(text, most)) > room:
        most -= 1
    return shorten(text, max(most, 1))


def wrapped(text: str, room: float, most: int = 3) -> list[str]:
    """At most `most` lines, broken only at spaces."""
    lines: list[str] = []
    for word in re.findall(r"[^ ]+", text):
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {word}") <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [fitted(line, room) for line in lines]
