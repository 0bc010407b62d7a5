"""Squared or logistic loss with an L2 penalty."""

from collections.abc import Iterator, Sequence

from outfold.models.affine import PENALTIES, Affine, ridge_path
from outfold.models.family import Family, Rows


def fit_linear(rows: Rows, penalties: Sequence[float] = PENALTIES) -> Iterator[Affine]:
    return ridge_path(rows.x, rows, penalties)


LINEAR = Family("linear", "dense", fit_linear, cost=0.2, simple=True, most_rows=500_000)
