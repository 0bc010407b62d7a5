"""A linear fit that wild targets cannot pull: Huber's loss, or nearly the absolute one."""

from collections.abc import Iterator, Sequence

from outfold.models.affine import Affine, affine_of
from outfold.models.family import Family, Rows


def fit_robust(
    rows: Rows, penalties: Sequence[float] = (300.0, 30.0, 3.0, 0.01)
) -> Iterator[Affine]:
    from sklearn.linear_model import HuberRegressor

    model = HuberRegressor(epsilon=1.05 if rows.absolute else 1.345, warm_start=True)
    for penalty in penalties:
        model.set_params(alpha=penalty).fit(rows.x, rows.y, sample_weight=rows.weights)
        yield affine_of(model, 0)


ROBUST = Family("robust", "dense", fit_robust, cost=1.0, predicts=("numbers",), simple=True)
