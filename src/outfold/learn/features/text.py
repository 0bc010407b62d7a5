"""Text as its length, its LSA topics and a ridge regression on the TF-IDF of its n-grams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_ROWS
from outfold.core.stats import sample_positions
from outfold.core.storage import storable
from outfold.learn.features.cross_fitting import cross_fitted

_BUCKETS = 2**20  # so many that the kept terms seldom collide
# These bound the time to fit and the size of a stored model.
_MAX_TERMS, _TOPICS, _MAX_ROWS = 20_000, 12, 50_000
# Names and codes, and scripts without spaces, have too few words to go by.
_MIN_WORDS = 7
_PENALTIES = (0.3, 1.0, 3.0, 10.0)

# HashingVectorizer's settings for each kind of term. The names are stored in models.
_TERMS: dict[str, list[dict[str, Any]]] = {
    "words": [{"ngram_range": (1, 2)}],
    # With punctuation and emoji, and each word's first letters in place of a stemmer.
    "tokens": [
        {"ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"},
        {"token_pattern": r"(\w{4})\w+"},
    ],
    "characters": [{"ngram_range": (3, 4), "analyzer": "char_wb"}],
}


@storable("text_encoder")
@dataclass(frozen=True)
class TextEncoder:
    """N-grams are hashed, and those that few rows hold are left out."""

    terms: Ints
    # Inverse document frequencies.
    rarity: Floats
    directions: Floats
    kind: str = "words"

    @property
    def parts(self) -> tuple[str, ...]:
        return ("length", *(f"words {number + 1}" for number in range(self.directions.shape[1])))

    def encode(self, column: pd.Series) -> Floats:
        positions, texts = _distinct(column)
        return self._encode(texts, _counts(texts, self.kind))[positions]

    def _encode(self, texts: list[str], counts: Any) -> Floats:
        words = _tf_idf(counts, self.terms, self.rarity) @ self.directions
        return np.column_stack([np.log1p([len(text) for text in texts]), words])


class _Corpus:
    """A column's distinct texts as TF-IDF vectors, and each row's position among them."""

    def __init__(self, column: pd.Series) -> None:
        self.positions, self.texts = _distinct(column)
        words = np.mean([text.count(" ") + 1 for text in self.texts])
        self.kind = "tokens" if words >= _MIN_WORDS else "characters"
        self.counts = _counts(self.texts, self.kind)
        terms, at = np.unique(self.counts.indices, return_inverse=True)
        repeats = np.repeat(np.bincount(self.positions), np.diff(self.counts.indptr))
        rows = np.bincount(at, repeats)
        kept = np.argsort(-rows, kind="stable")[: min(_MAX_TERMS, np.sum(rows >= MIN_ROWS))]
        self.terms, self.rarity = terms[kept], 1 + np.log(len(column) / rows[kept])
        self.vectors = _tf_idf(self.counts, self.terms, self.rarity)

    def slopes(self, rows: Ints, targets: Floats, penalty: float) -> Floats:
        """Rows with the same text are fitted as one, with their mean target and their number."""
        from sklearn.linear_model import ridge_regression

        texts, at, sizes = np.unique(self.positions[rows], return_inverse=True, return_counts=True)
        means = np.column_stack([np.bincount(at, each) / sizes for each in targets[rows].T])
        fitted = ridge_regression(
            self.vectors[texts], means, penalty, sample_weight=sizes, solver="sparse_cg", tol=1e-2
        )
        return fitted.reshape(targets.shape[1], -1).T

    def predict(self, fit: Ints, rest: Ints, targets: Floats, penalty: float) -> Floats:
        return (self.vectors @ self.slopes(fit, targets, penalty))[self.positions[rest]]

    def best_penalty(self, targets: Floats, seed: int) -> float:
        """By the error on a quarter of the rows."""
        rest, fit = np.split(
            np.random.default_rng(seed).permutation(len(targets)), [len(targets) // 4]
        )
        errors = [self.predict(fit, rest, targets, each) - targets[rest] for each in _PENALTIES]
        return _PENALTIES[int(np.argmin(np.square(errors).sum(axis=(1, 2))))]


def fit_text(column: pd.Series, targets: Floats | None, seed: int) -> tuple[TextEncoder, Floats]:
    """The encoder, and these rows encoded with the regression cross-fitted."""
    from sklearn.utils.extmath import randomized_svd

    sample = sample_positions(len(column), _MAX_ROWS, seed)
    corpus = _Corpus(column.iloc[sample])
    vectors, directions, out_of_fold = corpus.vectors, np.zeros((0, 0)), None
    if len(corpus.terms):
        topics = min(_TOPICS, *vectors.shape)
        directions = randomized_svd(vectors, topics, n_iter=3, random_state=seed)[2].T
    if len(corpus.terms) and targets is not None:
        y = targets[sample]
        penalty = corpus.best_penalty(y, seed)
        directions = np.hstack([directions, corpus.slopes(np.arange(len(y)), y, penalty)])
        out_of_fold = cross_fitted(y, seed, lambda a, b: corpus.predict(a, b, y, penalty))
    encoder = TextEncoder(corpus.terms, corpus.rarity, directions, corpus.kind)
    if len(sample) < len(column):
        values = encoder.encode(column)
    else:
        values = encoder._encode(corpus.texts, corpus.counts)[corpus.positions]
    if out_of_fold is not None:
        values[sample, -out_of_fold.shape[1] :] = out_of_fold
    return encoder, values


def text_regression(column: pd.Series, targets: Floats, seed: int) -> Floats:
    """Cross-fitted predictions of the targets from the text alone: a quick test of its worth."""
    corpus = _Corpus(column)
    if not len(corpus.terms):
        return np.zeros_like(targets)
    return cross_fitted(targets, seed, lambda a, b: corpus.predict(a, b, targets, _PENALTIES[1]))


def _distinct(column: pd.Series) -> tuple[Ints, list[str]]:
    positions, texts = pd.factorize(column, use_na_sentinel=False)
    return positions, [text if isinstance(text, str) else "" for text in texts.tolist()]


def _counts(texts: list[str], kind: str) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    shared = {"n_features": _BUCKETS, "norm": None, "alternate_sign": False, "binary": True}
    first, *rest = (HashingVectorizer(**shared, **each).transform(texts) for each in _TERMS[kind])
    return sum(rest, first).sign()


def _tf_idf(counts: Any, terms: Ints, rarity: Floats) -> Any:
    words = counts[:, terms].multiply(rarity[None, :]).tocsr()
    lengths = np.sqrt(np.asarray(words.power(2).sum(axis=1)))
    return words.multiply(1 / np.maximum(lengths, 1e-12)).tocsr()
