"""Group-by statistics: a number's mean within a category's level, and the row's deviation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.features.categories import MANY_LEVELS
from outfold.learn.features.generated.cells import CellTable, cell_means, fit_cells, value_hashes
from outfold.learn.features.generated.screening import SIGNIFICANT, Screen

# These bound the time: the categories and numbers tried, and the pairs of them that are kept.
_MAX_GROUPS, _MAX_NUMBERS, _MAX_KEPT = 6, 30, 8


@storable("group_means")
@dataclass(frozen=True)
class GroupMeans:
    group: str
    number: str
    centre: float
    table: CellTable

    def transform(self, frame: pd.DataFrame) -> Floats:
        means = self.table.look_up(value_hashes(frame[self.group]))[:, 0] + self.centre
        return np.column_stack([means, frame[self.number].to_numpy(float) - means])


def generate_group_means(screen: Screen) -> Iterator[tuple[GroupMeans, Floats]]:
    levels = screen.sample.select_dtypes("category").nunique()
    numbers = screen.sample.select_dtypes(float).iloc[:, :_MAX_NUMBERS]
    centred = (numbers - numbers.mean()).fillna(0).to_numpy()
    found = []
    for group in levels[levels > MANY_LEVELS].nlargest(_MAX_GROUPS).index:
        means = cell_means(value_hashes(screen.sample[group]), centred, screen.sample_folds)
        for at, number in enumerate(numbers):
            both = means[:, [at]], centred[:, [at]] - means[:, [at]]
            found.append((max(abs(screen.evidence(each)) for each in both), group, number))
    for evidence, group, number in sorted(found, reverse=True)[:_MAX_KEPT]:
        if evidence >= SIGNIFICANT:
            column = screen.frame[number]
            deviations = (column - column.mean()).fillna(0).to_numpy()[:, None]
            table = fit_cells(value_hashes(screen.frame[group]), deviations, screen.folds)[0]
            generator = GroupMeans(group, number, column.mean(), table)
            yield generator, generator.transform(screen.frame)
