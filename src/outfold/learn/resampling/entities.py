"""The entities that a table holds, such as its patients or shops."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable


def as_category(column: pd.Series) -> pd.Series:
    """IDs as the levels of a category, also if they were read as numbers or as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, values = pd.factorize(column, sort=True)
    names = pd.Index([str(value).removesuffix(".0") for value in values.tolist()], dtype="str")
    return pd.Series(pd.Categorical.from_codes(codes, names), column.index, name=column.name)


@storable("training_entities")
@dataclass(frozen=True)
class Entities:
    column: str
    # Those with enough rows for a model to store their effect. Any other counts as new.
    levels: tuple[str, ...]
    # Whether `holds` picks the rows of these entities, or all other rows.
    known: bool

    @classmethod
    def of(cls, column: pd.Series, known: bool) -> Self:
        sizes = as_category(column).value_counts()
        return cls(str(column.name), tuple(sorted(sizes.index[sizes >= MIN_TARGETS])), known)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @cached_property
    def _levels(self) -> frozenset[str]:
        return frozenset(self.levels)

    def holds(self, frame: pd.DataFrame) -> Floats:
        """A row with no ID, and every row of a table without the column, is of a new entity."""
        if self.column not in frame:
            return np.full(len(frame), not self.known)
        given = as_category(frame[self.column]).array
        seen = [level in self._levels for level in given.categories.tolist()]
        return np.array([*seen, False])[given.codes] == self.known
