"""Synthetic records that stand in for a sketch's rows.

Within a pool of rows, each column's values are dealt out again, in the order of a random rotation
of the pool (data shuffling). Every column keeps its values exactly, and the columns keep most of
their relations to each other, to time and to groups.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from outfold.analysis.drift.design_effect import group_sums, is_autocorrelated
from outfold.analysis.drift.sketch import MISSING, Levels, Sketch, rank_scores, tally
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import (
    POOL_ROWS,
    consecutive_pools,
    donors,
    leading_scores,
    rotated,
    similar_pools,
)
from outfold.data.structure.times import is_sorted

# A category's commonest levels decide which rows are alike.
_LEVELS_TO_POOL_BY = 8


@dataclass(frozen=True)
class Synthetic:
    sketch: Sketch
    # For the scored records.
    predictions: Floats


def synthesise(
    sketch: Sketch, units: Ints, scored: Ints, predictions: Floats, generator: np.random.Generator
) -> Synthetic:
    """`units` are numbered from 0, and `predictions` are those of the `scored` rows."""
    codes, width = sketch.codes, len(sketch.rulers)
    # A column that the rows are sorted by stays as it is, which shows no more than its values do.
    free = np.flatnonzero(~sorted_columns(sketch))
    gappy = np.flatnonzero((codes == MISSING).any(axis=0))
    outlook = np.zeros((len(codes), predictions.shape[1]), np.float32)
    outlook[scored] = _standard(predictions)

    ranks = rank_scores(codes)
    unscored = ~np.isin(np.arange(len(codes)), scored)
    points = np.column_stack([_points(sketch, ranks), 2 * outlook, 4 * unscored])
    in_order = is_autocorrelated(ranks[:, free])
    _order_levels(sketch, ranks, leading_scores(points, generator))
    scores = np.column_stack([ranks, codes[:, gappy] == MISSING, outlook])
    keys, pools = _rotated_by_unit(scores, None if in_order else points, units, generator)

    for at, column in enumerate(gappy):
        is_gap = codes[:, column] == MISSING
        ranks[is_gap, column] = np.inf
        keys[is_gap[donors(is_gap, keys[:, width + at], pools)], column] = np.inf
    shuffled = codes.copy(order="F")
    for column in free:
        shuffled[:, column] = codes[donors(ranks[:, column], keys[:, column], pools), column]
    chosen = _matched(outlook[scored], keys[scored, width + len(gappy) :], pools[scored])
    return Synthetic(replace(sketch, codes=shuffled), predictions[chosen])


def sorted_columns(sketch: Sketch) -> Ints:
    """Whether the rows are sorted by each column."""
    return np.array(
        [
            is_sorted(pd.factorize(codes)[0] if isinstance(ruler, Levels) else codes)
            for ruler, codes in zip(sketch.rulers.values(), sketch.codes.T, strict=True)
        ],
        dtype=bool,
    )


def _standard(predictions: Floats) -> Floats:
    centred = predictions - predictions.mean(axis=0)
    return centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def _points(sketch: Sketch, ranks: Floats) -> Floats:
    """Coordinates in which similar rows are close."""
    blocks = [np.empty((len(sketch), 0), np.float32)]
    for ruler, codes, rank in zip(sketch.rulers.values(), sketch.codes.T, ranks.T, strict=True):
        singled = [MISSING] if (codes == MISSING).any() else []
        if isinstance(ruler, Levels):
            singled += range(min(len(ruler.names), _LEVELS_TO_POOL_BY))
        else:
            blocks.append(rank[:, None])
        blocks.append(np.float32(2) * (codes[:, None] == np.array(singled)))
    return np.hstack(blocks)


def _order_levels(sketch: Sketch, ranks: Floats, leading: Floats) -> None:
    """Rank each category's levels by their mean of `leading`, so that related ones stay paired."""
    for at, ruler in enumerate(sketch.rulers.values()):
        if isinstance(ruler, Levels):
            codes = sketch.codes[:, at]
            means = np.bincount(codes, leading, MISSING + 1) / np.maximum(tally(codes), 1)
            places = np.append(means[:MISSING].argsort().argsort(), MISSING)
            ranks[:, at] = rank_scores(places[codes, None])[:, 0]


def _rotated_by_unit(
    scores: Floats, points: Floats | None, units: Ints, generator: np.random.Generator
) -> tuple[Floats, Ints]:
    """The units' means and the rows' departures from them, rotated apart, and each row's pool.

    A pool so holds several units, however many rows each has. Without `points`, the pools are
    neighbours in order, which keeps the slow waves of a series.
    """
    sizes, sums = group_sums(scores, units)
    means, shared = sums / sizes[:, None], np.flatnonzero(sizes[units] > 1)
    if points is None:
        of_units = consecutive_pools(len(sizes), POOL_ROWS)
        of_rows = consecutive_pools(len(shared), POOL_ROWS)
    else:
        centres = group_sums(points, units)[1] / sizes[:, None]
        of_units = similar_pools(np.column_stack([centres, np.log(sizes)]), POOL_ROWS, generator)
        of_rows = similar_pools(points[shared] - centres[units[shared]], POOL_ROWS, generator)
    within = scores - means[units]
    within[shared] = rotated(within[shared], of_rows, generator)
    # Centring takes variance from a small unit, and the factor gives it back.
    within -= (group_sums(within, units)[1] / sizes[:, None])[units]
    within *= np.sqrt(sizes / np.maximum(sizes - 1, 1))[units, None]
    return rotated(means, of_units, generator)[units] + within, of_units[units]


def _matched(values: Floats, keys: Floats, pools: Ints) -> Ints:
    """Like `donors`, for vectors: each pool's are dealt out to the keys that they are nearest."""
    chosen = donors(values[:, 0], keys[:, 0], pools)
    if values.shape[1] > 2:
        for pool in pd.Series(pools).groupby(pools).indices.values():
            # A pool of large groups is matched in parts, as the time is cubic.
            for rows in np.array_split(pool, 1 + len(pool) // (20 * POOL_ROWS)):
                likeness = keys[rows] @ values[chosen[rows]].T
                chosen[rows] = chosen[rows][linear_sum_assignment(likeness, maximize=True)[1]]
    return chosen
