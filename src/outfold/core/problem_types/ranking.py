"""Ordering rows within their queries: what is fitted, and how an order is scored."""

import numpy as np

from outfold.core.arrays import Floats, Ints

# Only this many of a query's rows count, as on a first page of results.
CUT_OFF = 10


def within(values: Floats, queries: Ints | None) -> Floats:
    """Each row less its query's mean, since a query's level changes no order."""
    if queries is None:
        return values
    _, codes, sizes = np.unique(queries, return_inverse=True, return_counts=True)
    totals = np.zeros((len(sizes), *values.shape[1:]))
    np.add.at(totals, codes, values)
    return values - (totals.T / sizes).T[codes]


def ndcg(relevance: Floats, scores: Floats, queries: Ints, weights: Floats) -> float:
    """The mean over the queries that have a relevant row. Tied rows share their places."""
    _, codes, sizes = np.unique(queries, return_inverse=True, return_counts=True)
    place = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    discounts = (place < CUT_OFF) / np.log2(place + 2)

    def discounted_gain(by: Floats) -> Floats:
        order = np.lexsort((-by, codes))
        ties = np.cumsum((place == 0) | (np.diff(by[order], prepend=0) != 0)) - 1
        shared = (np.bincount(ties, discounts) / np.bincount(ties))[ties]
        return np.bincount(codes[order], relevance[order] * shared)

    best = discounted_gain(relevance)
    shares = (np.bincount(codes, weights) / sizes)[best > 0]
    return shares @ (discounted_gain(scores)[best > 0] / best[best > 0]) / shares.sum()
