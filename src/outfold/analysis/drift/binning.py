"""Quantile and level binning: a table as one byte a cell, which is all that drift tests need."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.rounding import number
from outfold.core.storage import storable

Kind = Literal["number", "category", "datetime", "text"]

MISSING = 255  # the last code that a byte holds
UNNAMED = 254  # every level that has no bin of its own
MAX_LEVELS = 250  # so that a code fits in a byte
PERCENTILES = np.linspace(0, 1, 101)


def kind_of(column: pd.Series) -> Kind:
    return kind_of_type(column.dtype)


def kind_of_type(dtype: Any) -> Kind:
    if isinstance(dtype, np.dtypes.Float64DType):  # by far the commonest
        return "number"
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(dtype):
        return "datetime"
    return "number" if pd.api.types.is_numeric_dtype(dtype) else "text"


def as_numbers(column: pd.Series) -> Floats:
    """Numbers as they are, instants in seconds, texts by length and categories by code."""
    match kind_of(column):
        case "category":
            column = column.cat.codes.where(column.notna())
        case "datetime":
            return (column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        case "text":
            column = column.astype("string").str.len()
    plain = isinstance(column.dtype, np.dtypes.Float64DType)
    values = np.asarray(column.values) if plain else column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def percentiles(values: Floats) -> Floats:
    """Every percentile from the least value to the greatest; none if all values are missing."""
    ordered = np.sort(values[~np.isnan(values)])
    places = np.rint(PERCENTILES * (len(ordered) - 1)).astype(int)
    return ordered[places] if len(ordered) else ordered


@storable("drift_quantile_bins")
@dataclass(frozen=True)
class QuantileBins:
    """Codes an ordered column by its nearest percentile in the source."""

    kind: Kind
    percentiles: Floats
    deviation: float

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        values = as_numbers(column)
        marks = percentiles(values)
        return cls(kind_of(column), marks, float(np.nanstd(values)) if len(marks) else 0.0)

    @property
    def knots(self) -> Floats:
        """The value that each code stands for."""
        marks = self.percentiles  # they are in order
        return np.append(marks[:1], marks[1:][marks[1:] > marks[:-1]])

    def code(self, column: pd.Series) -> Ints:
        values, knots = as_numbers(column), self.knots
        codes = np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, values)
        return np.where(np.isnan(values), MISSING, codes)

    def excess(self, values: Floats) -> Floats:
        """How far each value lies outside the source's range; 0 inside it or when missing."""
        if not len(self.percentiles):
            return np.zeros(len(values))
        low, high = self.percentiles[0], self.percentiles[-1]
        # A value that has been through single precision is still the same value.
        rounding = 1e-6 * max(abs(low), abs(high)) if self.kind == "number" else 0
        return np.fmax(np.maximum(low - values, values - high) - rounding, 0)


@storable("drift_levels")
@dataclass(frozen=True)
class LevelBins:
    """Codes a category by its most common levels in the source."""

    names: tuple[str, ...]
    # A level has a name if at least this many source rows hold it.
    min_rows: int
    # Source rows whose level would have no name without them (a leave-one-out estimate).
    expected_unseen: int
    kind: Kind = "category"

    @classmethod
    def of(cls, column: pd.Series, min_rows: int) -> Self:
        codes = column.cat.codes.to_numpy()
        counts = np.bincount(codes[codes >= 0])
        order = np.argsort(-counts, kind="stable")
        if len(order) > MAX_LEVELS:
            min_rows = max(min_rows, int(counts[order[MAX_LEVELS]]) + 1)
        names = column.cat.categories[order[counts[order] >= min_rows]]
        return cls(tuple(map(str, names)), min_rows, int(counts[counts <= min_rows].sum()))

    def code(self, column: pd.Series) -> Ints:
        known = pd.Index(self.names, dtype=str).get_indexer(column.cat.categories.astype(str))
        # A missing cell has the code -1, which picks the last entry.
        return np.append(np.where(known < 0, UNNAMED, known), MISSING)[column.cat.codes.to_numpy()]


Bins = QuantileBins | LevelBins


@storable("distortion")
@dataclass(frozen=True)
class Distortion:
    """How synthetic records differ from their rows, so that the joint tests can allow for it."""

    # The AUC at which a classifier tells them from real rows.
    auc: float = 0.5
    # Pairs of positions in `columns`, and the rows' rank correlation less the records' for each.
    columns: tuple[str, ...] = ()
    pairs: Ints = field(default_factory=lambda: np.empty((0, 2), np.int32))
    gaps: Floats = field(default_factory=lambda: np.empty(0))

    def corrections(self, names: Sequence[str]) -> Floats:
        """What to add to the records' matrix of correlations among these columns."""
        places = pd.Index(names, dtype=str).get_indexer(list(self.columns))[self.pairs]
        known = (places >= 0).all(axis=1)
        matrix = np.zeros((len(names), len(names)), np.float32)
        matrix[tuple(places[known].T)] = self.gaps[known]
        return matrix + matrix.T


@storable("drift_sketch")
@dataclass(frozen=True)
class BinnedTable:
    bins: dict[str, Bins]
    # Each cell's bin, with a column for each entry of `bins`.
    codes: Ints
    # The column by which the rows are in order of time, if any, and how long they took.
    time: str | None = None
    duration: float = 0.0
    distortion: Distortion = field(default_factory=Distortion)

    @classmethod
    def of(cls, frame: pd.DataFrame, min_rows: int = 1) -> Self:
        """Levels that fewer than `min_rows` rows hold are not named."""
        bins: dict[str, Bins] = {
            str(name): LevelBins.of(column, min_rows)
            if kind_of(column) == "category"
            else QuantileBins.of(column)
            for name, column in frame.items()
        }
        return cls(bins, cls(bins, np.empty(0)).encode(frame))

    def __len__(self) -> int:
        return len(self.codes)

    def positions(self, names: Sequence[str]) -> Ints:
        return pd.Index(list(self.bins), dtype=str).get_indexer(list(names))

    @property
    def ordered(self) -> list[str]:
        """The columns that have a rank correlation."""
        return [
            name
            for name, binning in self.bins.items()
            if isinstance(binning, QuantileBins) or len(binning.names) == 2
        ]

    def encode(self, frame: pd.DataFrame) -> Ints:
        codes = np.full((len(frame), len(self.bins)), MISSING, dtype=np.uint8, order="F")
        for position, (name, binning) in enumerate(self.bins.items()):
            if kind_of(column := frame[name]) == binning.kind:
                codes[:, position] = binning.code(column)
            else:
                # One side is empty, and so has no type of its own.
                codes[column.notna().to_numpy(), position] = 0
        return codes

    def select(self, names: Sequence[str]) -> Self:
        bins = {name: self.bins[name] for name in names}
        return replace(self, bins=bins, codes=self.codes[:, self.positions(names)])


def bin_counts(codes: Ints) -> Ints:
    return np.bincount(codes, minlength=MISSING + 1)


def rank_scores(codes: Ints) -> Floats:
    """Each column's mid-ranks with mean 0 and variance 1. A missing cell scores 0."""
    scores = np.empty(codes.shape, dtype=np.float32, order="F")
    for position, column in enumerate(codes.T):
        counts = bin_counts(column)[:MISSING]
        total = max(counts.sum(), 1)
        ranks = (counts.cumsum() - counts / 2) / total - 0.5
        deviation = np.sqrt(counts @ ranks**2 / total)
        scores[:, position] = np.append(ranks / (deviation or 1), 0)[column]
    return scores


def value_text(value: float, kind: Kind) -> str:
    if kind == "datetime":
        return str(np.datetime64(round(value), "s").astype("datetime64[D]"))
    if kind == "number" and 1000 <= value < 2200 and not value % 1:  # it may be a year
        return f"{value:.0f}"
    return f"{value:.0f} characters" if kind == "text" else number(value, 4)
