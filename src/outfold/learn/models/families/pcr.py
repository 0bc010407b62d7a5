"""Regression on the leading principal components."""

from collections.abc import Iterator, Sequence

import numpy as np

from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import LinearModel, ridge_path


def fit_pcr(
    rows: TrainingData, counts: Sequence[int] = (1, 2, 3, 5, 8, 13, 21, 34, 55)
) -> Iterator[LinearModel]:
    from sklearn.decomposition import PCA

    components = PCA(min(max(counts), *rows.x.shape), random_state=rows.seed).fit(rows.x)
    axes = np.transpose(components.components_)
    scores = rows.x @ axes
    for count in counts:
        fitted = next(ridge_path(scores[:, :count], rows, [0.1]))
        yield LinearModel(axes[:, :count] @ fitted.slopes, fitted.intercepts, rows.classes)


PCR = ModelFamily("pcr", "dense", fit_pcr, cost=0.3)
