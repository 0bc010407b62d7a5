"""Random folds that each hold the same mix of targets."""

import numpy as np

from outfold.arrays import Floats, Ints


def stratified_folds(y: Floats, count: int, seed: int) -> Ints:
    """A fold for each row. Each run of `count` rows, in order of target, is dealt at random.

    One rule serves classes and numbers, and a class smaller than `count` needs no special case.
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    hands = np.tile(np.arange(count, dtype=np.int8), (-(-len(y) // count), 1))
    # Classes are dealt in strict rotation, so that two rows of a rare one never share a fold.
    if y.dtype.kind == "f":
        hands = rng.permuted(hands, axis=1)
    folds = np.empty(len(y), dtype=np.int8)
    folds[order] = hands.ravel()[: len(y)]
    return folds
