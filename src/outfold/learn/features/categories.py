"""Ordinal encoding of categories, with frequency and target encoding for those of many levels.

Target encoding (Micci-Barreca, 2001) is cross-fitted, so no row's value depends on its own target.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features.cross_fitting import cross_fitted

# Only the commonest levels get a code of their own, which bounds the width of a one-hot matrix.
MAX_CODES = 64
# Up to this many, one-hot columns and tree splits find each level's effect unaided.
MANY_LEVELS = 16


@storable("category_encoder")
@dataclass(frozen=True)
class CategoryEncoder:
    levels: tuple[str, ...]
    # A row for each level, and a last one for a missing, new or rare level. The code is first.
    table: Floats

    @property
    def parts(self) -> tuple[str, ...]:
        means = (f"mean target {number}" for number in range(1, self.table.shape[1] - 1))
        return ("", "frequency", *means)[: self.table.shape[1]]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def encode(self, column: pd.Series) -> Floats:
        given = pd.Categorical(column)
        known = [self._positions.get(level, -1) for level in given.categories.tolist()]
        return self.table[np.array([*known, -1])[given.codes]]


def fit_categories(
    column: pd.Series, targets: Floats | None, seed: int
) -> tuple[CategoryEncoder, Floats]:
    # Levels come in the order of their names, whatever the held-out rows hold.
    given = column.array.remove_unused_categories()
    given = given.reorder_categories(given.categories.sort_values())
    count = len(given.categories)
    positions = given.codes.astype(np.intp) % (count + 1)
    frequency = np.bincount(positions, minlength=count + 1)
    means = None if targets is None else _target_encoding(positions, targets, count + 1)
    # A rare level counts as a new one: its name and its mean target would describe one person.
    common = frequency >= MIN_TARGETS
    read = np.where(common[positions], positions, count)

    coded = np.argsort(-frequency[:count], kind="stable")[:MAX_CODES]
    coded = coded[common[coded]]
    if means is not None:
        # In the order of the target, one cut of a tree separates high levels from low.
        coded = coded[np.argsort(means[coded, 0], kind="stable")]
    table = np.full((count + 1, 1), np.nan)
    table[coded, 0] = np.arange(len(coded))
    if count > MANY_LEVELS:
        table = np.column_stack([table, np.log(np.maximum(frequency, 1) / len(positions))])
    values = table[read]
    if count > MANY_LEVELS and targets is not None and means is not None:
        table = np.column_stack([table, means * common[:, None]])
        out_of_fold = cross_fitted(
            targets,
            seed,
            lambda fit, rest: _target_encoding(positions[fit], targets[fit], count + 1)[read[rest]],
        )
        values = np.column_stack([values, out_of_fold])
    kept = np.flatnonzero(common[:count])
    return CategoryEncoder(tuple(given.categories[kept].tolist()), table[[*kept, count]]), values


def _target_encoding(positions: Ints, targets: Floats, count: int) -> Floats:
    """Each level's mean, shrunk to zero by the variance components of a one-way layout."""
    sizes = np.bincount(positions, minlength=count)[:, None]
    sums = np.column_stack([np.bincount(positions, column, count) for column in targets.T])
    explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
    seen = np.count_nonzero(sizes)
    within = ((targets**2).sum(axis=0) - explained) / max(len(targets) - seen, 1)
    between = np.maximum((explained - seen * within) / len(targets), 1e-3)
    return sums / (sizes + np.maximum(within / between, 0.5))
