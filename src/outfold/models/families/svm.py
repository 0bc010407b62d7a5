"""Support vector machines: hinge loss, with a linear or a Gaussian kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from outfold.arrays import Floats
from outfold.disclosure import synthetic_points
from outfold.models.affine import Affine, affine_of, ridge_path
from outfold.models.family import Family, Fitted, Rows
from outfold.models.kernels import Kernel, Nystrom


def fit_svm(rows: Rows, width: float | None = None) -> Iterator[Fitted]:
    """`width` is the Gaussian kernel's, as a share of the typical distance from the centre."""
    if width is None:
        return _hinge_path(rows.x, rows, (0.001, 0.01, 0.1, 1.0))
    scales = np.full(rows.x.shape[1], 1 / (width * np.sqrt(rows.x.var(axis=0).sum() + 1e-12)))
    basis = Nystrom(
        Kernel(scales, synthetic_points(rows.x * scales, 400, rows.seed), False), rows.x
    )
    return basis.machines(_hinge_path(basis.features, rows, (0.3, 1.0, 4.0, 16.0)), rows)


def _hinge_path(x: Floats, rows: Rows, costs: Sequence[float]) -> Iterator[Affine]:
    from sklearn.svm import LinearSVC, LinearSVR

    model = LinearSVC(loss="hinge") if rows.classes else LinearSVR(epsilon=0.1)
    model.set_params(random_state=rows.seed, max_iter=300, tol=1e-2)
    for cost in costs:
        margin = affine_of(model.set_params(C=cost).fit(x, rows.y, sample_weight=rows.weights), 0)
        if not rows.classes:
            yield margin
            continue
        # Platt's scaling turns margins into probabilities.
        scaling = next(ridge_path(margin.predict(x), rows, [5.0]))
        intercepts = margin.intercepts @ scaling.slopes + scaling.intercepts
        yield Affine(margin.slopes @ scaling.slopes, intercepts, rows.classes)


SVM = Family(
    "svm",
    "evened",
    fit_svm,
    cost=10.0,
    candidates={"": {"width": 0.7}, "linear": {}},
    tuning={"width": (0.4, 1.0, 2.0)},
    most_rows=30_000,
)
