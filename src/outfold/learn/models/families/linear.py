"""Ridge regression, and logistic regression or a GLM with a log link under an L2 penalty."""

from collections.abc import Iterator, Sequence

from outfold.core.problem_types.ranking import centre_by_query
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import PENALTIES, LinearModel, ridge_path, update_linear


def fit_linear(rows: TrainingData, penalties: Sequence[float] = PENALTIES) -> Iterator[LinearModel]:
    return ridge_path(centre_by_query(rows.x, rows.queries), rows, penalties)


LINEAR = ModelFamily(
    "linear",
    "dense",
    fit_linear,
    cost=0.2,
    simple=True,
    log_link=True,
    monotone=True,
    max_rows=500_000,
    update=update_linear,
)
