"""A few made-up rows that stand for the training table, for a row's reasons to start from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.effort import affordable
from outfold.analysis.explanation.sampling import is_text
from outfold.analysis.explanation.shortlist import shortlist
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import (
    MIN_ROWS,
    POOL_ROWS,
    consecutive_pools,
    donors,
    rotated,
    secret_generator,
)
from outfold.core.stats import sample_positions
from outfold.core.storage import storable
from outfold.learn.trained import TrainingResult

# A light model affords more rows. Explaining one row takes about 16 passes over them.
_SECONDS_A_PASS, _MIN_ROWS, _MAX_ROWS = 0.006, 16, 128
_SCOUTS = 12
_MAX_CELLS = 2_000_000
_MAX_CANDIDATES = 150
_MIN_IN_A_SLICE = 3


@storable("shapley_background")
@dataclass(frozen=True)
class Background:
    # An array of numbers or instants, a tuple of levels, or None for text, which is not kept.
    columns: dict[str, np.ndarray | tuple[str | None, ...] | None]
    # The columns that can be named as a reason. Any others count only towards the remainder.
    candidates: tuple[str, ...]
    # The share of the table that each row stands for.
    weights: Floats
    # The same for the scouts: a few more rows that sum the table up coarsely, for a first look.
    scout_weights: Floats
    seed: int

    def above(self, features: pd.DataFrame) -> pd.DataFrame:
        """The background's rows, followed by these, in the columns that the model reads."""
        size = len(self.weights) + len(self.scout_weights)
        stacked: dict[str, object] = {}
        for name, stored in self.columns.items():
            given = features[name]
            if stored is None:
                stacked[name] = given.array.take(
                    np.arange(-size, len(given)).clip(-1), allow_fill=True
                )
            elif isinstance(stored, tuple):
                stacked[name] = pd.Categorical([*stored, *given])
            else:
                stacked[name] = np.concatenate([stored, given.to_numpy()])
        return pd.DataFrame(stacked, index=pd.RangeIndex(size + len(features)))


def background_of(trained: TrainingResult, seed: int = 0) -> Background:
    """Rows whose columns rise and fall together as in real rows, but hold other values.

    Values are shuffled among rows with similar predictions. One such record from each stratum of
    the predictions gives only ranks. Each column is then cut into slices in the order of those
    ranks, and each slice gives one typical value. So every column is represented almost exactly,
    which a random sample of this size is far from.
    """
    rng = np.random.default_rng(seed)
    read = list(trained.ensemble.columns)
    most = int(np.clip(_MAX_CELLS // max(len(read), 1), 2000, 50_000))
    kept = sample_positions(len(trained.scored), most, rng)
    features = trained.problem.features.take(trained.scored[kept])[read]
    size = affordable(trained.ensemble, _SECONDS_A_PASS, _MIN_ROWS, _MAX_ROWS)
    predictions = trained.held_out[kept]
    keys = (predictions.max(axis=1), predictions.argmax(axis=1))
    order = np.lexsort(keys if predictions.shape[1] > 2 else predictions.T)
    features = _shuffled(features.take(order), secret_generator(seed, predictions))
    main, scouts = (_strata(predictions[order], count) for count in (size, _SCOUTS))
    return Background(
        {name: _stand_ins(column, (main, scouts), rng) for name, column in features.items()},
        tuple(shortlist(trained, _MAX_CANDIDATES, seed)),
        main.sizes / len(kept),
        scouts.sizes / len(kept),
        seed,
    )


def _shuffled(features: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Each column dealt out again among neighbouring rows, keeping how the columns correlate."""
    ranks = np.zeros(features.shape)
    for at, (_, column) in enumerate(features.items()):
        if not is_text(column.dtype):
            ranks[:, at] = pd.factorize(column, sort=True)[0]
    pools = consecutive_pools(len(features), POOL_ROWS)
    keys = rotated(ranks, pools, generator)
    return pd.DataFrame(
        {
            name: column.array.take(donors(ranks[:, at], keys[:, at], pools))
            for at, (name, column) in enumerate(features.items())
        }
    )


@dataclass(frozen=True)
class _Strata:
    # The middle row of each, and how many rows it stands for.
    rows: Ints
    sizes: Ints


def _strata(predictions: Floats, count: int) -> _Strata:
    """Of sorted predictions, and finer where unusual: those rows decide most of a contribution."""
    oddness = np.abs(predictions - np.median(predictions, axis=0)).sum(axis=1)
    # Cuts fall only between packets of a few rows, so that no value stands for just one.
    packets = np.arange(max(len(oddness) // _MIN_IN_A_SLICE, 1)) * _MIN_IN_A_SLICE
    need = np.add.reduceat(oddness + (oddness.mean() / 2 or 1), packets)
    stratum = (count * (np.cumsum(need) - need / 2) / need.sum()).astype(int)
    firsts = packets[np.unique(stratum, return_index=True)[1]]
    sizes = np.diff(firsts, append=len(oddness))
    return _Strata(firsts + sizes // 2, sizes)


def _stand_ins(
    column: pd.Series, layers: tuple[_Strata, ...], rng: np.random.Generator
) -> np.ndarray | tuple[str | None, ...] | None:
    if is_text(column.dtype):
        return None
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    values = (column.cat.codes if is_category else column).to_numpy()
    ordered, parts = np.sort(values), []
    for strata in layers:
        order = np.lexsort((rng.random(len(strata.rows)), values[strata.rows]))
        parts.append(_slices(ordered, strata.sizes[order])[order.argsort()])
    typical = np.concatenate(parts)
    if not is_category:
        return typical
    common = np.bincount(values.astype(int) + 1)[typical.astype(int) + 1] >= MIN_ROWS
    levels = [*column.cat.categories, None]
    return tuple(levels[code] for code in np.where(common, typical, -1))


def _slices(ordered: np.ndarray, sizes: Ints) -> np.ndarray:
    """A typical value for each of the consecutive slices of these sizes."""
    firsts = np.cumsum(sizes) - sizes
    medians = ordered[firsts + sizes // 2]
    if ordered.dtype.kind != "f":
        return medians
    # A mean keeps the weight of a long tail. A slice of two values keeps its commoner one, so that
    # a flag stays a flag.
    between = (ordered[firsts] < medians) & (medians < ordered[firsts + sizes - 1])
    return np.where(between, np.add.reduceat(ordered, firsts) / sizes, medians)
