"""The background data of Shapley values: a few synthetic rows that summarise the table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import affordable, is_category, is_text
from outfold.analysis.explanation.screening import screen_features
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
_COARSE_ROWS, _MAX_CELLS, _MAX_CANDIDATES = 12, 2_000_000, 150  # these bound the work
_MIN_IN_A_SLICE = 3  # rows, so that no stored value stands for just one


@storable("shapley_background")
@dataclass(frozen=True)
class ShapleyBackground:
    # An array of numbers or instants, a tuple of levels, or None for text, which is not kept.
    columns: dict[str, np.ndarray | tuple[str | None, ...] | None]
    # The columns that can be named as a reason. Any others count only towards the remainder.
    candidates: tuple[str, ...]
    # The share of the table that each row stands for.
    weights: Floats
    # The same for a few more, coarser rows, from which each row's columns are first screened.
    scout_weights: Floats
    seed: int

    def above(self, features: pd.DataFrame) -> pd.DataFrame:
        """The background's rows, followed by these, in the columns that the model reads."""
        size = len(self.weights) + len(self.scout_weights)
        stacked: dict[str, object] = {}
        for name, stored in self.columns.items():
            given = features[name]
            if stored is None:
                positions = np.arange(-size, len(given)).clip(-1)
                stacked[name] = given.array.take(positions, allow_fill=True)
            elif isinstance(stored, tuple):
                stacked[name] = pd.Categorical([*stored, *given])
            else:
                stacked[name] = np.concatenate([stored, given.to_numpy()])
        return pd.DataFrame(stacked, index=pd.RangeIndex(size + len(features)))


def fit_shapley_background(trained: TrainingResult, seed: int = 0) -> ShapleyBackground:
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
    main, coarse = (_strata(predictions[order], count) for count in (size, _COARSE_ROWS))
    return ShapleyBackground(
        {name: _typical_values(column, (main, coarse), rng) for name, column in features.items()},
        tuple(screen_features(trained, _MAX_CANDIDATES, seed)),
        main / len(kept),
        coarse / len(kept),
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
    sources = {name: donors(ranks[:, at], keys[:, at], pools) for at, name in enumerate(features)}
    return pd.DataFrame({name: features[name].array.take(rows) for name, rows in sources.items()})


def _strata(predictions: Floats, count: int) -> Ints:
    """Sizes of strata of sorted predictions, finer at the extremes, which contribute the most."""
    distance = np.abs(predictions - np.median(predictions, axis=0)).sum(axis=1)
    packets = np.arange(max(len(distance) // _MIN_IN_A_SLICE, 1)) * _MIN_IN_A_SLICE
    need = np.add.reduceat(distance + (distance.mean() / 2 or 1), packets)
    stratum = (count * (np.cumsum(need) - need / 2) / need.sum()).astype(int)
    return np.diff(packets[np.unique(stratum, return_index=True)[1]], append=len(distance))


def _typical_values(
    column: pd.Series, layers: tuple[Ints, ...], rng: np.random.Generator
) -> np.ndarray | tuple[str | None, ...] | None:
    if is_text(column.dtype):
        return None
    values = (column.cat.codes if is_category(column) else column).to_numpy()
    ordered, parts = np.sort(values), []
    for sizes in layers:
        middles = np.cumsum(sizes) - sizes + sizes // 2
        order = np.lexsort((rng.random(len(sizes)), values[middles]))
        parts.append(_slices(ordered, sizes[order])[order.argsort()])
    typical = np.concatenate(parts)
    if not is_category(column):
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
