"""Forward chaining (rolling origin, expanding window): train on the past, score what is next."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.resampling.folds import Split

# Errors are autocorrelated, so a block bootstrap needs long blocks, yet enough of them to vary.
BLOCKS = 18
GAP_SHARE = 0.01  # of the distinct times: the next batch does not follow on at once either
MIN_TRAINING = 0.25  # rows for each one scored; a model of fewer is unlike the delivered one


def time_blocks(times: Floats, count: int) -> Ints:
    """Up to `count` consecutive blocks of like size that never part equal times; -1 for a blank."""
    known = ~np.isnan(times)
    _, step, sizes = np.unique(times[known], return_inverse=True, return_counts=True)
    if len(sizes) > count:
        middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
        step = np.unique((middles * count).astype(int), return_inverse=True)[1][step]
    blocks = np.full(len(times), -1)
    blocks[known] = step
    return blocks


def forward_splits(times: Floats, count: int, gap: float | None) -> tuple[Split, ...]:
    """Score each block but the first from all that ended more than `gap` before it began.

    Rows without a time are in no split, as they might come from the future.
    """
    blocks = time_blocks(times, count + 1)
    distinct = np.unique(times[blocks >= 0])
    splits = []
    for block in range(1, blocks.max() + 1):
        test = np.flatnonzero(blocks == block)
        start = times[test].min()
        if gap is None:
            skipped = int(GAP_SHARE * len(distinct))
            end = distinct[max(int(np.searchsorted(distinct, start)) - skipped, 1)]
        else:
            end = start - gap
        train = np.flatnonzero(times < end)
        if len(train) >= max(2, MIN_TRAINING * len(test)):
            splits.append((train, test))
    return tuple(splits)


def forward_group_splits(times: Floats, fold_of_row: Ints, gap: float | None) -> tuple[Split, ...]:
    """Score each fold's groups, from some time on, by what the other groups did before it."""
    count = int(fold_of_row.max()) + 1
    origins = forward_splits(times, count, gap)
    splits = []
    for fold in range(count if origins else 0):
        past, block = origins[fold * len(origins) // count]
        train = past[fold_of_row[past] != fold]
        test = np.flatnonzero((fold_of_row == fold) & (times >= times[block].min()))
        if len(train) >= 2 and len(test):
            splits.append((train, test))
    return tuple(splits)


def time_units(times: Floats) -> Ints:
    """The blocks that a bootstrap resamples. Rows without a time form one more."""
    blocks = time_blocks(times, BLOCKS)
    return np.where(blocks < 0, blocks.max() + 1, blocks)
