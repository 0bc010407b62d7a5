"""Stratified k-fold and stratified group k-fold, each as a fold number for every row.

scikit-learn's splitters do not stratify a numeric target, and refuse or warn of rare classes.
"""

import numpy as np

from outfold.core.arrays import Floats, Ints

# Only the largest groups are placed greedily. Dealing out the rest evens the folds well enough.
PLACED_ONE_BY_ONE = 1_000


def stratified_folds(y: Floats, count: int, seed: int) -> Ints:
    """A fold for each row. Each run of `count` rows, in order of target, is dealt at random.

    One rule serves classes and numbers, and a class smaller than `count` needs no special case.
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    rounds = np.tile(np.arange(count, dtype=np.int8), (-(-len(y) // count), 1))
    # Classes are dealt in strict rotation, so that two rows of a rare one never share a fold.
    if y.dtype.kind == "f":
        rounds = rng.permuted(rounds, axis=1)
    folds = np.empty(len(y), dtype=np.int8)
    folds[order] = rounds.ravel()[: len(y)]
    return folds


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
