"""A column's values as a few named groups: its common levels, or bins of its numbers or dates."""

from itertools import pairwise

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import round_step
from outfold.core.rounding import figure

MISSING, OTHER = "(missing)", "(other)"
# A rarer level is pooled: its rates would say little, and its name could point to a few people.
MIN_ROWS, MIN_UNITS = 20, 5
# More would not fit a plot, and each costs the others some power.
_MAX_LEVELS, _BINS = 20, 5
# A number with no more values than this is the code of a category.
_MAX_CODES = 12
_DAY = np.timedelta64(1, "D")


def audit_groups(column: pd.Series, units: Ints) -> tuple[list[str], Ints]:
    """The groups' names, and each row's position among them. No group is empty."""
    present = column.notna().to_numpy()
    binned = column.dtype.kind in "fM" and column.nunique() > _MAX_CODES
    names, found = _bins(column[present]) if binned else _levels(column[present], units[present])
    codes = np.full(len(column), len(names))
    codes[present] = found
    used, codes = np.unique(codes, return_inverse=True)
    return [[*names, MISSING][at] for at in used], codes


def _levels(column: pd.Series, units: Ints) -> tuple[list[str], Ints]:
    codes, levels = pd.factorize(column, sort=True)
    sizes = np.bincount(codes, minlength=len(levels))
    spread = pd.Series(units).groupby(codes).nunique().to_numpy()
    common = np.flatnonzero((sizes >= MIN_ROWS) & (spread >= MIN_UNITS))
    kept = np.sort(common[np.argsort(-sizes[common], kind="stable")[:_MAX_LEVELS]])
    places = np.full(len(levels), len(kept))
    places[kept] = np.arange(len(kept))
    return [*map(_text, levels[kept]), OTHER], places[codes]


def _bins(column: pd.Series) -> tuple[list[str], Ints]:
    """Near the quantiles, at round values, so that batches mostly get the same bins."""
    is_date = column.dtype.kind == "M"
    values = (column.to_numpy() - np.datetime64(0, "D")) / _DAY if is_date else column.to_numpy()
    count = int(np.clip(len(values) // (2 * MIN_ROWS), 2, _BINS))
    edges = _round_edges(values, count, whole=is_date or bool((values % 1 == 0).all()))
    texts = [_text(pd.Timestamp(edge, unit="D") if is_date else edge) for edge in edges]
    if not texts:
        return [OTHER], np.zeros(len(values), int)
    inner = (f"{low} to under {high}" for low, high in pairwise(texts))
    names = [f"under {texts[0]}", *inner, f"{texts[-1]} and over"]
    return names, np.searchsorted(edges, values, side="right")


def _round_edges(values: Floats, count: int, whole: bool) -> list[float]:
    ordered = np.sort(values)
    # A value that many rows share, such as 0, takes one bin and leaves the others to the rest.
    rest = ordered[ordered > ordered[0]]
    shared = len(rest) < len(ordered) * (1 - 1 / count)
    points = np.quantile(rest if shared else ordered, np.linspace(0, 1, count + 1 - shared))
    edges, start = list[float](), 0
    for at in range(1 - shared, len(points) - 1):
        room = min(points[at] - (points[at - 1] if at else ordered[0]), points[at + 1] - points[at])
        step = round_step(room)
        step = max(5 * step if room >= 5 * step else step, float(whole))
        edge = (np.round if at else np.floor)(points[at] / step) * step if room else points[at]
        end = int(np.searchsorted(ordered, edge := float(f"{edge:.12g}")))
        if min(end - start, len(values) - end) >= MIN_ROWS:
            edges, start = [*edges, edge], end
    return edges


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e4 else figure(value, 12)
    return str(value).removesuffix(" 00:00:00")
