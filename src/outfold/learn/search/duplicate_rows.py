"""Holding out duplicates as a next batch will bring them, where the source repeats its rows.

The folds keep duplicates together, so they score new rows only. Here each set's first row stays in
its fold, as a new row, and its copies are held out in other folds, whose models have seen the
first. Models are chosen on both kinds, and the headline score is still that of new rows.
"""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.learn.resampling.folds import Folds, Split

# With fewer repeats in a batch, choosing for them would gain nothing that can be measured.
_MIN_SHARE = 0.05
# The share of the least expected number of triples that must be seen, which allows for chance.
_MIN_TRIPLES = 0.5
# A class whose rows repeat this many times as often as the majority's was probably oversampled.
_MAX_CLASS_RATIO = 3.0
# A smaller class's share of repeats is too noisy to compare.
_MIN_CLASS_ROWS = 100


def copy_weights(problem: Problem, folds: Folds) -> Floats | None:
    """0 for the first row of each set, and for each copy its weight against a first row's.

    None unless the duplicates look like independent draws from one source. A next batch then
    repeats the table as often as the table's rows repeat each other (Good, 1953).
    """
    if folds.kind != "random" or len(folds.splits) < 2:
        return None
    sizes = np.bincount(folds.units)
    repeated = sizes[folds.units] > 1
    _, singles, pairs, triples = np.bincount(sizes, minlength=4)[:4].astype(float)
    if not singles or not pairs or repeated.mean() < _MIN_SHARE:
        return None
    # Draws give a mixture of Poisson counts, for which 3 singles x triples >= 2 pairs^2. Rows that
    # were pasted in again have too few triples, or no singles.
    if 3 * singles * triples < _MIN_TRIPLES * 2 * pairs**2 or _oversampled(problem, repeated):
        return None
    is_copy = _turns(folds.units) > 0
    return is_copy * (repeated.sum() / is_copy.sum()) / (singles / len(sizes))


def with_copies_held_out(splits: tuple[Split, ...], units: Ints) -> tuple[Split, ...]:
    """`splits` hold out every row once, and all of a unit's rows together."""
    own = np.empty(len(units), int)
    for fold, (_, test) in enumerate(splits):
        own[test] = fold
    turns, count = _turns(units), len(splits)
    scored_in = np.where(turns > 0, (own + 1 + (units + turns) % (count - 1)) % count, own)
    return tuple(
        (np.flatnonzero((own != fold) & (scored_in != fold)), np.flatnonzero(scored_in == fold))
        for fold in range(count)
    )


def _turns(units: Ints) -> Ints:
    """How many earlier rows each row repeats."""
    return pd.Series(units).groupby(units).cumcount().to_numpy()


def _oversampled(problem: Problem, repeated: Ints) -> bool:
    """Numbers are compared by their quarters."""
    strata = problem.y
    if not problem.target.classes:
        strata = np.digitize(problem.y, np.quantile(problem.y, [0.25, 0.5, 0.75]))
    rows, repeats = np.bincount(strata), np.bincount(strata, repeated)
    shares = repeats / np.maximum(rows, 1)
    majority = (rows - repeats).argmax()
    return bool(
        shares[rows >= _MIN_CLASS_ROWS].max(initial=0) > _MAX_CLASS_RATIO * shares[majority]
    )
