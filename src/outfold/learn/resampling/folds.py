"""The train and test splits that every cross-validation scheme yields."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding

Kind = Literal["random", "group", "time", "group_time", "spatial"]
# Positions to train on and positions to score, both ascending.
Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class Folds:
    kind: Kind
    # The group column if there is one, else the time column or the first coordinate.
    column: str | None
    # No row is scored twice. Forward in time, the earliest rows are never scored.
    splits: tuple[Split, ...]
    # For each row, the group, block or set of duplicates that a bootstrap takes whole: 0, 1, 2...
    units: Ints
    # The time column of "group_time", or the second coordinate.
    second_column: str | None = None
    findings: tuple[Finding, ...] = ()
    # Each row's time, for the kind "time".
    times: Floats | None = None
    # The rows have a time that these folds need not follow, so the next rows may still be later.
    dated: bool = False

    @property
    def group_column(self) -> str | None:
        return self.column if self.kind in ("group", "group_time") else None

    @property
    def time_column(self) -> str | None:
        return {"time": self.column, "group_time": self.second_column}.get(self.kind)


def splits_of(fold_of_row: Ints) -> tuple[Split, ...]:
    """Hold out each fold in turn."""
    return tuple(
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in np.flatnonzero(np.bincount(fold_of_row))
    )
