"""The lasso (Tibshirani, 1996): squared or logistic loss with an L1 penalty."""

from collections.abc import Iterator, Sequence

import numpy as np

from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import LinearModel, linear_model_of

# In units of the square root of the rows, which is how large a useless column's gradient gets.
_STRENGTHS = (8.0, 4.0, 2.5, 1.5, 0.8, 0.4, 0.2, 0.05)


def fit_lasso(rows: TrainingData, strengths: Sequence[float] = _STRENGTHS) -> Iterator[LinearModel]:
    from sklearn.linear_model import Lasso, LogisticRegression

    root = np.sqrt(len(rows.y))
    if not rows.classes:
        model = Lasso(warm_start=True, precompute=len(rows.y) > rows.x.shape[1], max_iter=300)
    elif rows.classes == 2:
        # liblinear penalises the intercept too, unless it is scaled up.
        model = LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=20, tol=1e-3)
    else:
        model = LogisticRegression(l1_ratio=1, solver="saga", warm_start=True, tol=5e-3)
    model.set_params(random_state=rows.seed)
    for strength in strengths:
        model.set_params(
            **{"C": 2.5 / strength / root} if rows.classes else {"alpha": strength / root}
        )
        yield linear_model_of(model.fit(rows.x, rows.y, sample_weight=rows.weights), rows.classes)


LASSO = ModelFamily("lasso", "dense", fit_lasso, cost=1.0, simple=True, max_rows=50_000)
