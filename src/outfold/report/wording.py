"""Text for table cells and plot labels."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from outfold.core.rounding import number

_LONGEST_CELL = 400  # characters, so that one long text cannot fill a table


def aligned(values: Sequence[float], digits: int = 3) -> list[str]:
    """Numbers that are read down a column, with the same decimals if their sizes allow."""
    sizes = sorted(abs(value) for value in values if math.isfinite(value) and value)
    if not sizes or not 1e-3 <= sizes[-1] < 1e12:
        return [number(value) for value in values]
    decimals = max(digits - 1 - math.floor(math.log10(sizes[-1])), 0)
    while decimals and all(round(size, decimals - 1) == size for size in sizes):
        decimals -= 1
    return [
        f"{value:z,.{decimals}f}" if math.isfinite(value) else number(value) for value in values
    ]


def exact(value: float) -> str:
    """Every digit and no exponent, for a number that is to be copied into a command."""
    return np.format_float_positional(value, trim="-")


def shorten(text: str, most: int) -> str:
    """Cut from the middle, since long names tend to differ at their ends."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[len(text) - tail :]}"


def cell_text(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return shorten(", ".join(map(cell_text, cell[:50])), _LONGEST_CELL)
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        value = float(cell)
        return aligned([value], 4 if abs(value) >= 0.1 else 3)[0]
    if isinstance(cell, int | np.integer):
        return f"{cell:,}"
    if isinstance(cell, pd.Timestamp | np.datetime64):
        return str(pd.Timestamp(cell)).removesuffix(" 00:00:00")
    return shorten(str(cell), _LONGEST_CELL)
