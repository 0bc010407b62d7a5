"""Learning to rank: rows are ordered within their queries, and the order is scored by NDCG."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.core.problem_types.base import ProblemType
from outfold.core.problem_types.regression import SquaredError, one_number

# Only this many of a query's rows count, as on a first page of results.
CUT_OFF = 10


def centre_by_query(values: Floats, queries: Ints | None) -> Floats:
    """Each row less its query's mean, which changes no order. Without queries, the values."""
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


class CentredSquaredError(SquaredError):
    """On targets and scores that `centre_by_query` has centred."""

    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        return np.zeros(1)


def _ndcg(metric: Metric, y: Floats, predictions: Floats, shares: Floats) -> float:
    assert metric.queries is not None
    return ndcg(y, predictions[:, 0], metric.queries, shares)


RANKING = ProblemType(
    "ranking",
    holds="grades to rank by",
    has_classes=False,
    loss=CentredSquaredError(),
    metrics=(Metric("ndcg", _ndcg, higher_is_better=True, highest=1.0),),
    output_columns=one_number,
    analyses=frozenset(),
    has_queries=True,
)
