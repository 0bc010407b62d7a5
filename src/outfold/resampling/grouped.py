"""Folds that keep each group whole."""

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.resampling.stratified import stratified_folds

# Beyond this many groups, dealing the smaller ones out evens the folds well enough.
PLACED_ONE_BY_ONE = 1_000


def group_codes(column: pd.Series) -> Ints:
    """Groups numbered from 0. A row with a blank is a group of its own."""
    codes, levels = pd.factorize(column)
    blank = codes < 0
    codes[blank] = len(levels) + np.arange(blank.sum())
    return codes


def grouped_folds(groups: Ints, y: Floats, count: int, seed: int) -> Ints:
    """A fold for each row, with sizes and, for classes, class shares as even as groups allow."""
    sizes = np.bincount(groups)
    folds = stratified_folds(np.bincount(groups, weights=y) / sizes, count, seed)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    largest = shuffled[np.argsort(-sizes[shuffled], kind="stable")][:PLACED_ONE_BY_ONE]

    strata = np.zeros(len(y), dtype=int) if y.dtype.kind == "f" else y.astype(int)
    totals = np.bincount(strata)
    # The rows of each large group have a line of their own; the last line gathers the rest.
    line = np.full(len(sizes), len(largest))
    line[largest] = np.arange(len(largest))
    cells = np.bincount(
        line[groups] * len(totals) + strata, minlength=(len(largest) + 1) * len(totals)
    )
    shares = cells.reshape(-1, len(totals)) / np.maximum(totals, 1)

    filled = np.zeros((count, len(totals)))
    for group, share in zip(largest, shares, strict=False):
        # The fold with the least of this group's classes, and among equals the emptiest.
        fold = np.argmin(filled @ (share + 1e-9))
        filled[fold] += share
        folds[group] = fold
    return folds[groups]
