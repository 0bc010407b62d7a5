"""Regression on the leading principal components."""

from collections.abc import Iterator, Sequence

import numpy as np

from outfold.models.affine import Affine, ridge_path
from outfold.models.family import Family, Rows


def fit_pcr(
    rows: Rows, counts: Sequence[int] = (1, 2, 3, 5, 8, 13, 21, 34, 55)
) -> Iterator[Affine]:
    from sklearn.decomposition import PCA

    components = PCA(min(max(counts), *rows.x.shape), random_state=rows.seed).fit(rows.x)
    axes = np.transpose(components.components_)
    scores = rows.x @ axes
    for count in counts:
        fitted = next(ridge_path(scores[:, :count], rows, [0.1]))
        yield Affine(axes[:, :count] @ fitted.slopes, fitted.intercepts, rows.classes)


PCR = Family("pcr", "dense", fit_pcr, cost=0.3)
