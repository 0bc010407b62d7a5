"""Partial dependence (Friedman 2001) and accumulated local effects (Apley and Zhu 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import evenly, is_category, predict_mixed
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Predictor

_GRID_POINTS, MAX_LEVELS = 13, 8  # as many values or levels as a small plot shows
_FLAT = 0.02  # a curve below this share of the steepest looks flat on their shared scale


@dataclass(frozen=True)
class Effect:
    column: str
    # Values that occur in the column: ascending, or its commonest levels.
    values: np.ndarray
    # One row for each value, and `Target.outputs` columns.
    predictions: Floats
    # The mean of the curve over the rows.
    average: Floats
    # For accumulated local effects, the column whose correlation with this one called for them.
    correlate: str | None = None


@dataclass(frozen=True)
class PairEffect:
    """The effect of one column at each of a few values of another."""

    column: str
    other: str
    values: np.ndarray
    other_values: np.ndarray
    # With the shape (other values, values, outputs).
    predictions: Floats


def partial_dependence(
    predictor: Predictor,
    frame: pd.DataFrame,
    column: str,
    evaluations: int,
    rng: np.random.Generator,
) -> Effect:
    """The mean prediction when every row is given the same value."""
    grid = _grid_rows(frame[column], _GRID_POINTS)
    rows = evenly(np.arange(len(frame)), min(evaluations // len(grid), len(frame)), rng)
    donors = np.repeat(grid, len(rows))
    mixed = _with_values(predictor, frame, [column], np.tile(rows, len(grid)), donors)
    means = mixed.reshape(len(grid), len(rows), -1).mean(axis=1)
    values = frame[column].take(grid).to_numpy()
    if is_category(frame[column]):
        counts = frame[column].value_counts()[values].to_numpy()
    else:
        nearest = np.abs(frame[column].dropna().to_numpy()[:, None] - values).argmin(axis=1)
        counts = np.bincount(nearest, minlength=len(grid))
    return Effect(column, values, means, np.average(means, axis=0, weights=counts))


def accumulated_local_effects(
    predictor: Predictor,
    frame: pd.DataFrame,
    column: str,
    correlate: str,
    evaluations: int,
    rng: np.random.Generator,
) -> Effect:
    """Accumulated local effects: each row moves only across its own bin, so it stays realistic."""
    grid = _grid_rows(frame[column], _GRID_POINTS)
    values = frame[column].to_numpy()
    inside = np.flatnonzero((values >= values[grid[0]]) & (values <= values[grid[-1]]))
    bins = np.maximum(np.searchsorted(values[grid], values[inside]) - 1, 0)
    each = max(evaluations // (2 * (len(grid) - 1)), 1)
    rows = np.concatenate([evenly(inside[bins == b], each, rng) for b in range(len(grid) - 1)])
    ends = np.repeat(np.r_[grid[:-1], grid[1:]], each)
    mixed = _with_values(predictor, frame, [column], np.tile(rows, 2), ends)
    lower, upper = mixed.reshape(2, len(grid) - 1, each, -1).mean(axis=2)
    curve = np.cumsum(np.vstack([np.zeros_like(lower[:1]), upper - lower]), axis=0)
    level = np.bincount(bins) @ (curve[:-1] + curve[1:]) / (2 * len(bins))
    return Effect(column, values[grid], curve, level, correlate)


def pair_dependence(
    predictor: Predictor,
    frame: pd.DataFrame,
    pair: Sequence[str],
    evaluations: int,
    rng: np.random.Generator,
) -> PairEffect:
    # A number reads better along the axis, and a category or a number of few values as lines.
    column, other = sorted(pair, key=lambda n: (is_category(frame[n]), frame[n].nunique() < 5))
    grid, other_grid = _grid_rows(frame[column], 9), _grid_rows(frame[other], 3, margin=0.1)
    # Each donor holds one value of each column, so that a single swap sets both.
    donors = frame.take(np.tile(grid, len(other_grid)))
    donors[other] = frame[other].array.take(np.repeat(other_grid, len(grid)))
    rows = evenly(np.arange(len(frame)), min(max(evaluations // len(donors), 1), len(frame)), rng)
    both = pd.concat([donors, frame.take(rows)], ignore_index=True)
    donor, row = np.indices((len(donors), len(rows))).reshape(2, -1)
    mixed = _with_values(predictor, both, [column, other], len(donors) + row, donor)
    values = frame[column].take(grid).to_numpy(), frame[other].take(other_grid).to_numpy()
    means = mixed.reshape(len(other_grid), len(grid), len(rows), -1).mean(axis=2)
    return PairEffect(column, other, *values, means)


def _grid_rows(column: pd.Series, most: int, margin: float = 0.02) -> Ints:
    """Rows that hold the commonest levels, or values spread over the column but for its tails."""
    known = np.flatnonzero(column.notna())
    values = (column.cat.codes if is_category(column) else column).to_numpy()[known]
    distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
    if is_category(column):
        return known[first[np.argsort(-counts, kind="stable")[: min(most, MAX_LEVELS)]]]
    if len(distinct) <= most:
        return known[first]
    places = np.searchsorted(np.cumsum(counts), np.linspace(margin, 1 - margin, most) * len(values))
    if len(np.unique(places)) <= most // 2:
        # One value fills most rows, as zero often does, so spread over the distinct values.
        places = np.r_[places, np.linspace(0, (1 - margin) * (len(distinct) - 1), most - 1)]
    return known[first[np.unique(places.astype(int))]]


def _with_values(
    predictor: Predictor, frame: pd.DataFrame, columns: list[str], rows: Ints, donors: Ints
) -> Floats:
    parts = frame.columns.isin(columns).astype(int)
    lent = np.broadcast_to([False, True], (len(rows), 2))
    return predict_mixed(predictor, frame, parts, rows, donors, lent)


def flat_columns(effects: Sequence[Effect]) -> list[str]:
    spans = {effect.column: np.ptp(effect.predictions, axis=0).max() for effect in effects}
    return [name for name, span in spans.items() if span < _FLAT * max(spans.values())]
