"""The entities that a table holds, such as its patients or shops, by hashes of their IDs."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable


def id_text(value: object) -> str:
    """The same text whether a file's IDs were read as numbers or as words."""
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def hashed_id(value: object) -> str:
    return blake2b(id_text(value).encode(), digest_size=8).hexdigest()


def hashed_ids(column: pd.Series) -> pd.Series:
    """As a category, so that a model learns each entity's effect and stores nobody's name."""
    codes, values = pd.factorize(column)
    places, hashes = pd.factorize(pd.Index(map(hashed_id, values.tolist()), dtype="str"), sort=True)
    levels = pd.Categorical.from_codes(np.append(places, -1)[codes], hashes)
    return pd.Series(levels, column.index, name=column.name)


@storable("training_entities")
@dataclass(frozen=True)
class Entities:
    column: str
    # Of those with enough rows for a model to store their effect. Any other counts as new.
    hashes: tuple[str, ...]
    # Whether `holds` picks the rows of these entities, or all other rows.
    known: bool

    @classmethod
    def of(cls, column: pd.Series, known: bool) -> Self:
        sizes = hashed_ids(column).value_counts()
        return cls(str(column.name), tuple(sorted(sizes.index[sizes >= MIN_TARGETS])), known)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @cached_property
    def _hashes(self) -> frozenset[str]:
        return frozenset(self.hashes)

    def holds(self, frame: pd.DataFrame) -> Floats:
        """A row with no ID, and every row of a table without the column, is of a new entity."""
        if self.column not in frame:
            return np.full(len(frame), not self.known)
        codes, values = pd.factorize(frame[self.column])
        seen = [hashed_id(value) in self._hashes for value in values.tolist()]
        return np.array([*seen, False])[codes] == self.known
