"""Synthetic records that stand in for the rows of a binned table.

Within a pool of rows, each column's values are dealt out again, in the order of a random rotation
of the pool (data shuffling). Every column keeps its values exactly, and the columns keep most of
their relations to each other, to time and to groups.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from outfold.analysis.drift.binning import MISSING, BinnedTable, LevelBins, bin_counts, rank_scores
from outfold.analysis.drift.design_effect import is_autocorrelated
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import (
    POOL_ROWS,
    consecutive_pools,
    donors,
    leading_scores,
    rotated,
    similar_pools,
)
from outfold.core.stats import group_sums
from outfold.data.structure.times import is_sorted

# A category's commonest levels decide which rows are alike.
_LEVELS_TO_POOL_BY = 8


def synthesise(
    binned: BinnedTable,
    units: Ints,
    scored: Ints,
    predictions: Floats,
    generator: np.random.Generator,
) -> tuple[BinnedTable, Floats]:
    """The records, and predictions for the `scored` ones. `units` are numbered from 0."""
    codes, width = binned.codes, len(binned.bins)
    # A column that the rows are sorted by stays as it is, which shows no more than its values do.
    free = np.flatnonzero(~sorted_columns(binned))
    incomplete = np.flatnonzero((codes == MISSING).any(axis=0))
    predicted = np.zeros((len(codes), predictions.shape[1]), np.float32)
    predicted[scored] = _standard(predictions)

    ranks = rank_scores(codes)
    unscored = ~np.isin(np.arange(len(codes)), scored)
    points = np.column_stack([_points(binned, ranks), 2 * predicted, 4 * unscored])
    in_order = is_autocorrelated(ranks[:, free])
    _order_levels(binned, ranks, leading_scores(points, generator))
    scores = np.column_stack([ranks, codes[:, incomplete] == MISSING, predicted])
    keys, pools = _rotated_by_unit(scores, None if in_order else points, units, generator)

    for at, column in enumerate(incomplete):
        is_missing = codes[:, column] == MISSING
        ranks[is_missing, column] = np.inf
        keys[is_missing[donors(is_missing, keys[:, width + at], pools)], column] = np.inf
    shuffled = codes.copy(order="F")
    for column in free:
        shuffled[:, column] = codes[donors(ranks[:, column], keys[:, column], pools), column]
    chosen = _matched(predicted[scored], keys[scored, width + len(incomplete) :], pools[scored])
    return replace(binned, codes=shuffled), predictions[chosen]


def sorted_columns(binned: BinnedTable) -> Ints:
    """Whether the rows are sorted by each column."""
    return np.array(
        [
            is_sorted(pd.factorize(codes)[0] if isinstance(binning, LevelBins) else codes)
            for binning, codes in zip(binned.bins.values(), binned.codes.T, strict=True)
        ],
        dtype=bool,
    )


def _standard(predictions: Floats) -> Floats:
    centred = predictions - predictions.mean(axis=0)
    return centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def _points(binned: BinnedTable, ranks: Floats) -> Floats:
    """Coordinates in which similar rows are close."""
    blocks = [np.empty((len(binned), 0), np.float32)]
    for binning, codes, rank in zip(binned.bins.values(), binned.codes.T, ranks.T, strict=True):
        singled = [MISSING] if (codes == MISSING).any() else []
        if isinstance(binning, LevelBins):
            singled += range(min(len(binning.names), _LEVELS_TO_POOL_BY))
        else:
            blocks.append(rank[:, None])
        blocks.append(np.float32(2) * (codes[:, None] == np.array(singled)))
    return np.hstack(blocks)


def _order_levels(binned: BinnedTable, ranks: Floats, leading: Floats) -> None:
    """Rank each category's levels by their mean of `leading`, so that related ones stay paired."""
    for at, binning in enumerate(binned.bins.values()):
        if isinstance(binning, LevelBins):
            codes = binned.codes[:, at]
            means = np.bincount(codes, leading, MISSING + 1) / np.maximum(bin_counts(codes), 1)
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
