"""Free text as its length, its LSA topics and a ridge regression on TF-IDF of word n-grams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_ROWS
from outfold.core.storage import storable
from outfold.learn.features.cross_fitting import cross_fitted

_BUCKETS = 2**20  # so many that the kept terms seldom collide
# These bound the time to fit and the size of a stored model.
_MAX_TERMS, _TOPICS, _MAX_ROWS = 20_000, 12, 50_000


@storable("text_encoder")
@dataclass(frozen=True)
class TextEncoder:
    """Words and pairs of words are hashed, and those that few rows hold are left out."""

    terms: Ints
    rarity: Floats
    directions: Floats

    @property
    def parts(self) -> tuple[str, ...]:
        return ("length", *(f"words {number + 1}" for number in range(self.directions.shape[1])))

    def encode(self, column: pd.Series) -> Floats:
        words = _weighted(_counts(column), self.terms, self.rarity) @ self.directions
        return np.column_stack([np.log1p(column.fillna("").str.len().to_numpy(float)), words])


def fit_text(column: pd.Series, targets: Floats | None, seed: int) -> tuple[TextEncoder, Floats]:
    from sklearn.linear_model import ridge_regression
    from sklearn.utils.extmath import randomized_svd

    sample = np.sort(np.random.default_rng(seed).permutation(len(column))[:_MAX_ROWS])
    counts = _counts(column.iloc[sample])
    terms, rows_with = np.unique(counts.indices, return_counts=True)
    kept = np.argsort(-rows_with, kind="stable")[: min(_MAX_TERMS, np.sum(rows_with >= MIN_ROWS))]
    terms, rarity = terms[kept], 1 + np.log(len(sample) / rows_with[kept])
    if not len(terms):
        coder = TextEncoder(terms, rarity, np.zeros((0, 0)))
        return coder, coder.encode(column)
    words = _weighted(counts, terms, rarity)
    topics = randomized_svd(words, min(_TOPICS, *words.shape), n_iter=3, random_state=seed)[2].T
    if targets is None:
        coder = TextEncoder(terms, rarity, topics)
        return coder, coder.encode(column)
    sampled = targets[sample]

    def slopes(rows: Ints | slice) -> Floats:
        fitted = ridge_regression(words[rows], sampled[rows], 1.0, solver="sparse_cg", tol=1e-2)
        return fitted.reshape(sampled.shape[1], -1).T

    coder = TextEncoder(terms, rarity, np.column_stack([topics, slopes(slice(None))]))
    values = coder.encode(column)
    values[sample, -sampled.shape[1] :] = cross_fitted(
        sampled, seed, lambda fit, rest: words[rest] @ slopes(fit)
    )
    return coder, values


def _counts(column: pd.Series) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        n_features=_BUCKETS, ngram_range=(1, 2), norm=None, alternate_sign=False, binary=True
    )
    return hasher.transform(column.fillna("").tolist())


def _weighted(counts: Any, terms: Ints, rarity: Floats) -> Any:
    words = counts[:, terms].multiply(rarity[None, :]).tocsr()
    lengths = np.sqrt(np.asarray(words.power(2).sum(axis=1)))
    return words.multiply(1 / np.maximum(lengths, 1e-12)).tocsr()
