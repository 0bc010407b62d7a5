"""Linear and quadratic discriminant analysis, with shrinkage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import LinearModel, inverse_link


@storable("gaussian_classifier")
@dataclass(frozen=True)
class GaussianClassifier:
    means: Floats
    # For each class, the matrix that makes its rows spherical.
    whiteners: Floats
    offsets: Floats

    def predict(self, x: Floats) -> Floats:
        distances = [
            (((x - mean) @ whitener) ** 2).sum(axis=1)
            for mean, whitener in zip(self.means, self.whiteners, strict=True)
        ]
        return inverse_link(self.offsets - np.column_stack(distances) / 2, len(self.means))


def _moments(rows: TrainingData) -> tuple[Floats, Floats]:
    """The class means, and weighted deviations whose cross product is the pooled covariance."""
    shares = rows.y_matrix * rows.weights[:, None]
    means = shares.T @ rows.x / shares.sum(axis=0)[:, None]
    freedom = max(len(rows.y) - rows.classes, 1)
    return means, (rows.x - means[rows.y]) * np.sqrt(rows.weights / freedom)[:, None]


def fit_lda(
    rows: TrainingData, shrinkages: Sequence[float] = (0.9, 0.6, 0.3, 0.1, 0.02, 1e-4)
) -> Iterator[LinearModel]:
    """Unlike scikit-learn's, this takes row weights, and one decomposition serves every stage."""
    means, deviations = _moments(rows)
    # For a long matrix the covariance has the same axes, and is ten times quicker to decompose.
    long = len(deviations) > deviations.shape[1]
    _, singular, axes = np.linalg.svd(deviations.T @ deviations if long else deviations, False)
    spreads = singular if long else singular**2
    along = axes @ means.T
    for shrinkage in shrinkages:
        variances = (1 - shrinkage) * spreads + shrinkage
        slopes = axes.T @ (along / variances[:, None]) + (means.T - axes.T @ along) / shrinkage
        yield LinearModel(
            slopes, np.log(rows.mean) - (means.T * slopes).sum(axis=0) / 2, rows.classes
        )


def fit_qda(rows: TrainingData) -> Iterator[GaussianClassifier]:
    """Friedman's regularised form: each class's covariance is drawn toward the pooled one."""
    means, deviations = _moments(rows)
    pooled = deviations.T @ deviations
    of_class = [deviations[rows.y == label] for label in range(rows.classes)]
    own = np.array([part.T @ part for part in of_class]) / rows.mean[:, None, None]
    for pooling, shrinkage in ((0.9, 0.3), (0.6, 0.1), (0.3, 0.03), (0.1, 0.01), (0.01, 0.001)):
        blended = (1 - pooling) * own + pooling * pooled
        roots = np.linalg.cholesky((1 - shrinkage) * blended + shrinkage * np.eye(len(pooled)))
        volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        yield GaussianClassifier(means, np.linalg.inv(roots).mT, np.log(rows.mean) - volumes)


LDA = ModelFamily("lda", "dense", fit_lda, cost=0.1, predicts=("classes",), simple=True)
QDA = ModelFamily("qda", "unskewed", fit_qda, cost=0.3, predicts=("classes",))
