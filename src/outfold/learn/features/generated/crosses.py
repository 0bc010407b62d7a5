"""Feature crosses: target encodings and counts of columns, and of their pairs and triples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features.generated.cells import CellTable, cell_keys, fit_cells, value_hashes
from outfold.learn.features.generated.screening import SIGNIFICANT, Screen

# A number is taken as a level too if its values repeat this often, on average.
_MIN_REPEATS = 5
# These bound the time: the columns crossed, the pairs grown to triples, and the crosses kept.
_MAX_COLUMNS, _MAX_GROWN, _MAX_PAIRS, _MAX_TRIPLES = 20, 12, 28, 14
# Once some cross surely helps, a booster also gains from those with weaker evidence.
_SUGGESTIVE = 1.0


@storable("feature_crosses")
@dataclass(frozen=True)
class Crosses:
    columns: tuple[tuple[str, ...], ...]
    tables: tuple[CellTable, ...]

    def transform(self, frame: pd.DataFrame) -> Floats:
        keys = _keys(frame, self.columns)
        return np.hstack([table.look_up(next(keys)) for table in self.tables])


def generate_crosses(
    screen: Screen, min_rows: int = MIN_TARGETS
) -> Iterator[tuple[Crosses, Floats]]:
    if chosen := _screened(screen, min_rows):
        fits = [
            fit_cells(keys, screen.targets, screen.folds, min_rows)
            for keys in _keys(screen.frame, chosen)
        ]
        tables, values = zip(*fits, strict=True)
        yield Crosses(chosen, tables), np.hstack(values)


def _screened(screen: Screen, min_rows: int) -> tuple[tuple[str, ...], ...]:
    sample = screen.sample
    levels = {
        name: column.nunique()
        for name, column in sample.items()
        if column.dtype == "category"
        or (column.dtype.kind == "f" and column.nunique() * _MIN_REPEATS <= len(column))
    }
    names = sorted(levels, key=lambda name: (sample[name].dtype != "category", -levels[name]))
    hashes = {name: value_hashes(sample[name]) for name in names[:_MAX_COLUMNS]}

    def best_of(crosses: Iterable[tuple[str, ...]], count: int) -> dict[tuple[str, ...], float]:
        evidence = {
            cross: screen.cell_evidence(cell_keys(*(hashes[name] for name in cross)), min_rows)
            for cross in crosses
        }
        # Two columns that name the same things give the same evidence, and one of them will do.
        distinct = {round(value, 6): cross for cross, value in evidence.items()}
        return {distinct[value]: value for value in sorted(distinct, reverse=True)[:count]}

    best = best_of([*combinations(hashes, 1), *combinations(hashes, 2)], _MAX_PAIRS)
    pairs = [cross for cross in best if len(cross) == 2][:_MAX_GROWN]
    triples = {
        tuple(sorted({*pair, name})) for pair in pairs for name in hashes if name not in pair
    }
    best |= best_of(sorted(triples), _MAX_TRIPLES)
    whole = tuple(sample.select_dtypes(["category", float]))
    if min_rows == 1 and whole and whole not in best:
        # The cross of all columns looks a repeated row up.
        best[whole] = screen.cell_evidence(next(_keys(sample, (whole,))), min_rows)
    if max(best.values(), default=0) < SIGNIFICANT:
        return ()
    return tuple(cross for cross, evidence in best.items() if evidence >= _SUGGESTIVE)


def _keys(frame: pd.DataFrame, crosses: tuple[tuple[str, ...], ...]) -> Iterator[Ints]:
    hashes = {name: value_hashes(frame[name]) for name in {n for each in crosses for n in each}}
    return (cell_keys(*(hashes[name] for name in cross)) for cross in crosses)
