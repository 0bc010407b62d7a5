"""Ordinal encoding of categories, with frequency and target encoding for those of many levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features import target_encoding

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
    # A rare level counts as a new one: its name and its mean target would describe one person.
    common = frequency >= MIN_TARGETS
    read = np.where(common[positions], positions, count)

    coded = np.argsort(-frequency[:count], kind="stable")[:MAX_CODES]
    coded = coded[common[coded]]
    if targets is not None:
        totals = target_encoding.level_totals(positions, targets, count + 1)
        prior = target_encoding.estimated_prior_rows(totals, targets)
        means = target_encoding.shrunk_means(totals, prior)
        # In the order of the target, one cut of a tree separates high levels from low.
        coded = coded[np.argsort(means[coded, 0], kind="stable")]
    table = np.full((count + 1, 1), np.nan)
    table[coded, 0] = np.arange(len(coded))
    if count > MANY_LEVELS:
        table = np.column_stack([table, np.log(np.maximum(frequency, 1) / len(positions))])
    values = table[read]
    if count > MANY_LEVELS and targets is not None:
        table = np.column_stack([table, means * common[:, None]])
        folds = target_encoding.inner_folds(len(positions), seed)
        others = target_encoding.out_of_fold_totals(positions, targets, folds)
        out_of_fold = target_encoding.shrunk_means(others, prior)
        out_of_fold[~common[positions]] = table[count, 2:]
        values = np.column_stack([values, out_of_fold])
    kept = np.flatnonzero(common[:count])
    return CategoryEncoder(tuple(given.categories[kept].tolist()), table[[*kept, count]]), values
