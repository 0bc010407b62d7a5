"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997) on binned columns.

Each column depends on the target and on at most one other column. A numeric target is binned
too, and predicted as the mean over its bins.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.special import xlogy

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.models.binning import Bins, fit_bins
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import inverse_link

_MAX_COLUMNS = 60  # every pair of columns is counted
# Pseudo-counts of the naive table. The first leaves plain naive Bayes.
_SMOOTHING = (1e9, 30.0, 5.0)
# Dependence that a tree cannot hold counts the same evidence twice. A weight below 1 allows for it.
_EVIDENCE = (0.3, 0.6, 1.0)


@storable("bayes_net")
@dataclass(frozen=True)
class BayesNet:
    columns: Ints
    bins: Bins
    # Each column's parent among `columns`, or -1.
    parents: Ints
    # For each column: log probabilities by (the parent's state, its own state, class).
    tables: tuple[Floats, ...]
    log_prior: Floats
    evidence: float
    # What each class stands for: its own indicator, or the mean of the target in that bin.
    values: Floats

    def predict(self, x: Floats) -> Floats:
        states = _with_root(self.bins.states(x[:, self.columns]))
        scores = np.zeros((len(x), len(self.log_prior)))
        for column, (parent, table) in enumerate(zip(self.parents, self.tables, strict=True)):
            scores += table[states[:, parent], states[:, column]]
        if len(self.log_prior) == 1:
            return np.tile(self.values, (len(x), 1))
        return (
            inverse_link(self.log_prior + self.evidence * scores, len(self.log_prior)) @ self.values
        )


def _with_root(states: Ints) -> Ints:
    """Add a last column with one state, to stand as parent -1."""
    return np.column_stack([states, np.zeros(len(states), np.intp)])


def fit_bayes_net(rows: TrainingData, states: int | None = None) -> Iterator[BayesNet]:
    most = states or int(np.clip(len(rows.y) ** (1 / 3) / 1.5, 3, 12))
    labels, values = _classes(rows, most)
    bins = fit_bins(rows.x, rows.categorical, most)
    binned, sizes = _with_root(bins.states(rows.x)), np.append(bins.sizes, 1)

    def counts(parent: int, column: int) -> Floats:
        shape = sizes[parent], sizes[column], len(values)
        cells = (binned[:, parent] * shape[1] + binned[:, column]) * shape[2] + labels
        return np.bincount(cells, rows.weights, np.prod(shape)).reshape(shape)

    relevance = [_edge_gain(counts(-1, column)[0, :, :, None]) for column in range(rows.x.shape[1])]
    columns = np.sort(np.argsort(relevance)[-_MAX_COLUMNS:])
    gains = np.zeros((len(columns), len(columns)))
    for first, second in combinations(range(len(columns)), 2):
        gains[first, second] = _edge_gain(counts(columns[first], columns[second]))
    parents = _best_forest(gains + gains.T)
    joint = [counts(p, c) for p, c in zip(np.append(columns, -1)[parents], columns, strict=True)]

    kept = Bins(tuple(bins.cuts[column] for column in columns))
    log_prior = np.log(np.bincount(labels, rows.weights) / rows.weights.sum() + 1e-12)
    for smoothing, evidence in product(_SMOOTHING, _EVIDENCE):
        tables = tuple(_log_table(table, smoothing) for table in joint)
        yield BayesNet(columns, kept, parents, tables, log_prior, evidence, values)


def _classes(rows: TrainingData, most: int) -> tuple[Ints, Floats]:
    if rows.classes:
        return rows.y, np.eye(rows.classes)
    states = fit_bins(rows.y_matrix, (), most).states(rows.y_matrix)[:, 0]
    labels = np.unique(states, return_inverse=True)[1]
    means = np.bincount(labels, rows.weights * rows.y) / (np.bincount(labels, rows.weights) + 1e-12)
    return labels, means[:, None]


def _edge_gain(counts: Floats) -> float:
    """The log likelihood gain of joining the first two axes given the third, less AIC's penalty."""
    first, second, total = counts.sum(axis=1), counts.sum(axis=0), counts.sum(axis=(0, 1))
    whole, left, right, alone = (xlogy(n, n).sum() for n in (counts, first, second, total))
    freedom = ((first > 0).sum(axis=0) - 1) @ ((second > 0).sum(axis=0) - 1)
    return whole - left - right + alone - freedom


def _best_forest(gains: Floats) -> Ints:
    """Chow and Liu's maximum spanning tree by Prim's method, without edges of no gain."""
    parents, best = np.full(len(gains), -1), np.zeros(len(gains))
    outside = np.ones(len(gains), bool)
    while outside.any():
        column = np.where(outside, best, -1).argmax()
        outside[column] = False
        better = outside & (gains[column] > best)
        parents[better], best[better] = column, gains[column, better]
    return parents


def _log_table(counts: Floats, smoothing: float) -> Floats:
    """Each table backs off to the one with no parent, and that to the one with no class."""
    naive = counts.sum(axis=0)
    overall = naive.sum(axis=1, keepdims=True) + 0.5
    naive = naive + 2 * overall / overall.sum()
    smoothed = counts + smoothing * naive / naive.sum(axis=0)
    table = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    # A state that training never saw is evidence for no class.
    table[:, counts.sum(axis=(0, 2)) == 0] = 0
    return table


BAYES_NET = ModelFamily(
    "bayes_net",
    "trees",
    fit_bayes_net,
    cost=0.5,
    biased=True,
    search_space={"states": (3, 5, 8, 16)},
)
