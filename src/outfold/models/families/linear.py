"""Squared or logistic loss with an L2 penalty."""

from collections.abc import Iterator, Sequence

from outfold.models.affine import PENALTIES, Affine, ridge_path, update_affine
from outfold.models.family import Family, Rows
from outfold.ranking import within


def fit_linear(rows: Rows, penalties: Sequence[float] = PENALTIES) -> Iterator[Affine]:
    return ridge_path(within(rows.x, rows.queries), rows, penalties)


LINEAR = Family(
    "linear", "dense", fit_linear, cost=0.2, simple=True, most_rows=500_000, update=update_affine
)
