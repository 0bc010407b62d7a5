"""Support vector machines: hinge loss, with a linear or a Gaussian kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.disclosure import synthetic_points
from outfold.learn.models.family import FittedModel, ModelFamily, TrainingData
from outfold.learn.models.kernels import Kernel, Nystrom
from outfold.learn.models.linear_model import LinearModel, linear_model_of, ridge_path


def fit_svm(rows: TrainingData, width: float | None = None) -> Iterator[FittedModel]:
    """`width` is the Gaussian kernel's, as a share of the typical distance from the centre."""
    if width is None:
        return _hinge_path(rows.x, rows, (0.001, 0.01, 0.1, 1.0))
    scales = np.full(rows.x.shape[1], 1 / (width * np.sqrt(rows.x.var(axis=0).sum() + 1e-12)))
    basis = Nystrom(
        Kernel(scales, synthetic_points(rows.x * scales, 400, rows.seed), False), rows.x
    )
    return basis.machines(_hinge_path(basis.features, rows, (0.3, 1.0, 4.0, 16.0)), rows)


def _hinge_path(x: Floats, rows: TrainingData, costs: Sequence[float]) -> Iterator[LinearModel]:
    from sklearn.svm import LinearSVC, LinearSVR

    model = LinearSVC(loss="hinge") if rows.classes else LinearSVR(epsilon=0.1)
    model.set_params(random_state=rows.seed, max_iter=300, tol=1e-2)
    for cost in costs:
        margin = linear_model_of(
            model.set_params(C=cost).fit(x, rows.y, sample_weight=rows.weights), 0
        )
        if not rows.classes:
            yield margin
            continue
        # Platt's scaling turns margins into probabilities.
        scaling = next(ridge_path(margin.predict(x), rows, [5.0]))
        intercepts = margin.intercepts @ scaling.slopes + scaling.intercepts
        yield LinearModel(margin.slopes @ scaling.slopes, intercepts, rows.classes)


SVM = ModelFamily(
    "svm",
    "unskewed",
    fit_svm,
    cost=10.0,
    candidates={"": {"width": 0.7}, "linear": {}},
    search_space={"width": (0.4, 1.0, 2.0)},
    biased=True,
    max_rows=30_000,
)
