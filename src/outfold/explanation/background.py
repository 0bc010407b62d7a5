"""A few made-up rows that stand for the training table, for a row's reasons to start from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.arrays import Ints
from outfold.engine.trained import Trained
from outfold.explanation.sampling import at_most, is_text
from outfold.explanation.shortlist import shortlist
from outfold.storage import storable

_ROWS = 32
_SCOUTS = 4
_MOST_CELLS = 2_000_000
_MOST_CANDIDATES = 150
# A level on fewer rows than this could name a person.
_FEWEST_OF_A_LEVEL = 5
_FEWEST_IN_A_SLICE = 3


@storable
@dataclass(frozen=True)
class Background:
    # An array of numbers or instants, a tuple of levels, or None for text, which is not kept.
    columns: dict[str, np.ndarray | tuple[str | None, ...] | None]
    # The columns that can be named as a reason. Any others count only towards the remainder.
    candidates: tuple[str, ...]
    size: int
    # After the first `size` rows come a few that sum up the table more coarsely, for a first look.
    scouts: int
    seed: int

    def above(self, features: pd.DataFrame) -> pd.DataFrame:
        """The background's rows, followed by these, in the columns that the model reads."""
        stacked: dict[str, object] = {}
        for name, stored in self.columns.items():
            given = features[name]
            if stored is None:
                stacked[name] = given.array.take(
                    np.arange(-self.size - self.scouts, len(given)).clip(-1), allow_fill=True
                )
            elif isinstance(stored, tuple):
                stacked[name] = pd.Categorical([*stored, *given])
            else:
                stacked[name] = np.concatenate([stored, given.to_numpy()])
        return pd.DataFrame(stacked, index=pd.RangeIndex(self.size + self.scouts + len(features)))


def background_of(trained: Trained, seed: int = 0) -> Background:
    """Rows whose columns rise and fall together as in real rows, but hold other values.

    Each column is cut into equal slices by rank, and each slice gives one typical value. Real rows,
    spread evenly over the predictions, only decide which slices meet in a row. So every column is
    represented almost exactly, which a random sample of this size is far from.
    """
    rng = np.random.default_rng(seed)
    read = list(trained.ensemble.columns)
    most = int(np.clip(_MOST_CELLS // max(len(read), 1), 2000, 50_000))
    kept = at_most(len(trained.scored), most, rng)
    features = trained.problem.features[read].take(trained.scored[kept])
    predictions = trained.held_out[kept]
    size = int(np.clip(len(features) // _FEWEST_IN_A_SLICE, 1, _ROWS))
    order = np.lexsort((predictions.max(axis=1), predictions.argmax(axis=1)))
    counts = (size, min(size, _SCOUTS))
    patterns = [order[((np.arange(n) + 0.5) * len(order) / n).astype(int)] for n in counts]
    columns = {name: _stand_ins(column, patterns, rng) for name, column in features.items()}
    return Background(columns, tuple(shortlist(trained, _MOST_CANDIDATES, seed)), *counts, seed)


def _stand_ins(
    column: pd.Series, patterns: list[Ints], rng: np.random.Generator
) -> np.ndarray | tuple[str | None, ...] | None:
    if is_text(column.dtype):
        return None
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    values = (column.cat.codes if is_category else column).to_numpy()
    ordered = np.sort(values)
    ranks = [np.lexsort((rng.random(len(rows)), values[rows])).argsort() for rows in patterns]
    typical = np.concatenate([_slices(ordered, len(rank))[rank] for rank in ranks])
    if not is_category:
        return typical
    common = np.bincount(values.astype(int) + 1)[typical.astype(int) + 1] >= _FEWEST_OF_A_LEVEL
    levels = [*column.cat.categories, None]
    return tuple(levels[code] for code in np.where(common, typical, -1))


def _slices(ordered: np.ndarray, count: int) -> np.ndarray:
    """A typical value for each of so many equal slices."""
    edges = np.arange(count + 1) * len(ordered) // count
    medians = ordered[(edges[:-1] + edges[1:]) // 2]
    if ordered.dtype.kind != "f":
        return medians
    # A mean keeps the weight of a long tail. A slice of two values keeps its commoner one, so that
    # a flag stays a flag.
    means = np.add.reduceat(ordered, edges[:-1]) / np.diff(edges)
    between = (ordered[edges[:-1]] < medians) & (medians < ordered[edges[1:] - 1])
    return np.where(between, means, medians)
