"""The imputers by name. Each is fitted to a standardised matrix with NaN for missing values."""

from collections.abc import Callable
from typing import Protocol

from outfold.core.arrays import Floats
from outfold.learn.imputation.chained import fit_chained
from outfold.learn.imputation.nearest_neighbours import fit_neighbours
from outfold.learn.imputation.simple import fit_simple


class Imputer(Protocol):
    def fill(self, X: Floats) -> Floats:
        """A complete copy. A row's values never depend on the rest of its batch."""


IMPUTERS: dict[str, Callable[[Floats, int], Imputer]] = {
    "simple": fit_simple,
    "neighbours": fit_neighbours,
    "chained": fit_chained,
}
