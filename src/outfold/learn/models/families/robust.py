"""Robust linear regression: Huber's loss, or nearly the absolute one."""

from collections.abc import Iterator, Sequence

from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import LinearModel, linear_model_of


def fit_robust(
    rows: TrainingData, penalties: Sequence[float] = (300.0, 30.0, 3.0, 0.01)
) -> Iterator[LinearModel]:
    from sklearn.linear_model import HuberRegressor

    # Huber's 1.345 is 95% efficient for normal errors, and near 1 the loss is nearly absolute.
    epsilon = 1.05 if rows.loss.name == "absolute_error" else 1.345
    model = HuberRegressor(epsilon=epsilon, warm_start=True)
    for penalty in penalties:
        model.set_params(alpha=penalty).fit(rows.x, rows.y, sample_weight=rows.weights)
        yield linear_model_of(model, 0)


ROBUST = ModelFamily(
    "robust", "dense", fit_robust, cost=1.0, predicts=("numbers",), simple=True, biased=True
)
