"""Preprocessing for clustering: standardised, winsorised and imputed numbers, and indicators."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.stats import skewness
from outfold.core.storage import storable
from outfold.learn.features.skew import compress
from outfold.learn.imputation.nearest_neighbours import NeighbourImputer, fit_neighbours

_MIN_SHARE = 0.004  # a rarer level is rarer than any cluster that can be found
_MAX_LEVELS, _MAX_AXES, _MAX_INDICATORS = 20, 50, 4000  # bound the width of the points


@dataclass(frozen=True)
class EncodedRows:
    """Standardised numbers, then an indicator for each level of each category."""

    values: Floats
    # The edges of each category's indicators. The first is thus the count of numbers.
    edges: tuple[int, ...]

    @property
    def numbers(self) -> Floats:
        return self.values[:, : self.edges[0]]

    @property
    def indicators(self) -> Floats:
        return self.values[:, self.edges[0] :]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Floats) -> "EncodedRows":
        return EncodedRows(self.values[rows], self.edges)


@storable("cluster_scaler")
@dataclass(frozen=True)
class NumberScale:
    """How one number or date is standardised."""

    # Where a long tail starts to be compressed like a logarithm, if the column has one.
    knee: float | None
    # Values are winsorised to these, so that an outlier neither sets the scale nor takes a cluster.
    low: float
    high: float
    centre: float
    spread: float

    def apply(self, values: Floats) -> Floats:
        values = compress(values, np.zeros(1), np.array([self.knee])) if self.knee else values
        return (values.clip(self.low, self.high) - self.centre) / self.spread


@storable("cluster_space")
@dataclass(frozen=True)
class FeatureSpace:
    scales: dict[str, NumberScale]
    # Numbers that take only two values count as categories.
    levels: dict[str, tuple[str | float, ...]]
    imputer: NeighbourImputer | None = None
    # The leading principal axes of many numbers. Many categories are folded into them too.
    axes: Floats | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.scales, *self.levels)

    def place(self, frame: pd.DataFrame) -> EncodedRows:
        numbers = self.standardise(as_numbers(frame, list(self.scales)))
        return self.join(self.imputer.fill(numbers) if self.imputer else numbers, frame)

    def standardise(self, numbers: Floats) -> Floats:
        for position, scale in enumerate(self.scales.values()):
            numbers[:, position] = scale.apply(numbers[:, position])
        return numbers

    def join(self, numbers: Floats, frame: pd.DataFrame) -> EncodedRows:
        blocks = [numbers]
        for name, levels in self.levels.items():
            # A missing or new level has no indicator, so it favours no cluster.
            codes = pd.Index(levels).get_indexer(_as_levels(frame[name]))
            blocks.append(codes[:, None] == np.arange(len(levels)))
        if self.axes is not None:
            folded = len(blocks) if len(self.levels) > _MAX_AXES else 1
            blocks[:folded] = [np.hstack(blocks[:folded]) @ self.axes]
        return EncodedRows(
            np.hstack(blocks), tuple(np.cumsum([b.shape[1] for b in blocks]).tolist())
        )


def fit_space(frame: pd.DataFrame, seed: int) -> tuple[FeatureSpace, EncodedRows]:
    """The space, and the rows as points to search among. Unfit columns are not in the space."""
    scales, levels = {}, {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype) or (distinct := column.nunique()) < 2:
            continue
        if isinstance(column.dtype, pd.CategoricalDtype) or distinct == 2:
            counts = _as_levels(column).value_counts()
            counts = counts[counts >= _MIN_SHARE * len(frame)]
            if common := sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
                levels[str(name)] = tuple(level for level, _ in common[:_MAX_LEVELS])
        else:
            scales[str(name)] = _fit_scale(as_numbers(frame, [name])[:, 0])
    most = max(2, _MAX_INDICATORS // max(len(levels), 1))
    levels = {name: common[:most] for name, common in levels.items()}
    space, random = FeatureSpace(scales, levels), np.random.default_rng(seed)
    numbers = space.standardise(_jittered(as_numbers(frame, list(scales)), random))
    if scales:
        imputer = fit_neighbours(numbers, seed)
        numbers = _hot_deck(numbers, imputer.fill(numbers), random)
        space = replace(space, imputer=imputer)
    if max(len(scales), len(levels)) > _MAX_AXES:
        from sklearn.utils.extmath import randomized_svd

        wide = space.join(numbers, frame).values if len(levels) > _MAX_AXES else numbers
        count = min(_MAX_AXES, len(frame))
        axes = randomized_svd(wide - wide.mean(axis=0), count, random_state=seed)[2]
        space = replace(space, axes=axes.T)
    return space, space.join(numbers, frame)


def as_numbers(frame: pd.DataFrame, names: list[str]) -> Floats:
    """A fresh matrix of these columns, with dates as days."""
    numbers = np.empty((len(frame), len(names)))
    for position, name in enumerate(names):
        column = frame[name]
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)
        numbers[:, position] = column
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _as_levels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return pd.Series(as_numbers(column.to_frame(), [column.name])[:, 0])


def _fit_scale(values: Floats) -> NumberScale:
    values = values[~np.isnan(values)]
    knee = None
    # Milder than a model's skew transform: unequal clusters skew a column too, and a low knee
    # would open gaps between small counts.
    if values.min() >= 0 and skewness(values.clip(*_limits(values))) > 2:
        knee = float(np.median(values[values > 0])) / 2
        values = compress(values, np.zeros(1), np.array([knee]))
    low, high = _limits(values)
    held = values.clip(low, high)
    return NumberScale(knee, low, high, held.mean(), held.std())


def _limits(values: Floats) -> tuple[float, float]:
    ordered, tail = np.sort(values), min(max(2, len(values) // 100), len(values) // 10)
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:
        low, high = ordered[0], ordered[-1]
    return low - (high - low) / 4, high + (high - low) / 4


def _jittered(numbers: Floats, random: np.random.Generator) -> Floats:
    """Jitter each value over its rounding step, or marks from 1 to 5 would pass for clusters."""
    for column in numbers.T:
        step = np.median(np.diff(np.unique(column[~np.isnan(column)])))
        column += step * random.uniform(-0.5, 0.5, len(column))
    return numbers


def _hot_deck(numbers: Floats, filled: Floats, random: np.random.Generator) -> Floats:
    """Impute from the nearest row. A mean of several would fall between their clusters."""
    missing = np.isnan(numbers)
    rows = np.flatnonzero(missing.any(axis=1))
    distances = ~missing[rows] @ (filled**2).T - 2 * np.nan_to_num(numbers[rows]) @ filled.T
    distances += random.uniform(0, 0.01, distances.shape)
    borrowed = numbers.copy()
    for column, lacks in enumerate(missing.T):
        takers, givers = np.flatnonzero(lacks[rows]), np.flatnonzero(~lacks)
        nearest = givers[distances[takers][:, givers].argmin(axis=1)]
        borrowed[rows[takers], column] = numbers[nearest, column]
    return borrowed
