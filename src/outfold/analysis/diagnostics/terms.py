"""The terms of the GLM: a standardised number, or an indicator for each level of a category."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats

MAX_LEVELS = 15  # rarer levels share one term, which keeps the table of coefficients readable
_MAX_MISSING = 0.7  # beyond this share, a coefficient would rest mostly on imputed values
SPIKE_SHARE = 0.3  # a value this common, such as zero among amounts, is a point mass


@dataclass(frozen=True)
class DesignTerm:
    column: str
    name: str
    # A number enters as (value - centre) / scale; a level as 0 or 1.
    centre: float = 0.0
    scale: float = 1.0
    # For a level, the one that it is compared with.
    base: str | None = None
    # A number with many values, none of them common.
    continuous: bool = False


def numeric_values(column: pd.Series) -> Floats | None:
    """A column of numbers as they are, and one of instants in years. None for any other."""
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=365.25)).to_numpy(
            float
        ) + 1970
    return np.ascontiguousarray(column, float) if column.dtype.kind in "fiub" else None


def expand(column: pd.Series) -> tuple[list[DesignTerm], Floats] | str:
    """The column's terms and their values, NaN where missing, or the reason why it has none."""
    name = str(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _expand_levels(name, column)
    values = numeric_values(column)
    if values is None:
        return "free text"
    known = values[np.isfinite(values)]
    if len(known) < (1 - _MAX_MISSING) * len(values):
        return "mostly missing"
    if np.ptp(known) == 0:
        return "constant"
    sample = known[:: 1 + len(known) // 5_000]
    counts = np.unique(sample, return_counts=True)[1]
    continuous = bool(len(counts) >= 7 and counts.max() <= SPIKE_SHARE * counts.sum())
    label = f"{name} (years)" if column.dtype.kind == "M" else name
    term = DesignTerm(name, label, float(np.median(sample)), float(known.std()), None, continuous)
    standard = np.where(np.isfinite(values), (values - term.centre) / term.scale, np.nan)
    return [term], standard[:, None]


def _expand_levels(name: str, column: pd.Series) -> tuple[list[DesignTerm], Floats] | str:
    codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    if counts.sum() < (1 - _MAX_MISSING) * len(codes):
        return "mostly missing"
    if np.count_nonzero(counts) < 2:
        return "constant"
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    common = common[counts[common] >= 3]
    if not len(common):
        return "no level has three rows"
    names = [f"{name} = {levels[level]}" for level in common[1:]]
    values = codes[:, None] == common[1:]
    if len(rare := np.setdiff1d(np.flatnonzero(counts), common)):
        names.append(f"{name} = {levels[rare[0]]}" if len(rare) == 1 else f"{name}: rarer levels")
        values = np.column_stack([values, np.isin(codes, rare)])
    terms = [DesignTerm(name, label, base=str(levels[common[0]])) for label in names]
    return terms, np.where(codes[:, None] < 0, np.nan, values)
