"""Tell copied rows from rows that are alike by chance.

Copies must share a fold, or each is scored by a model that has seen it. Chance repeats must not:
the next batch will repeat them too, and holding them out together would spoil the model.
"""

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints

# With fewer distinct rows than this, the table is a tally of a few cases.
FEWEST_DISTINCT = 12
# Repeats are copies when chance would give under this share of them.
CHANCE_SHARE = 0.1
# Copies share their target. This is the least agreement, from 0 (chance) to 1 (always).
LEAST_AGREEMENT = 0.7
# Where targets seldom agree by chance, agreeing this many times as often is enough.
TELLING = 50


def copy_sets(features: pd.DataFrame, y: Floats) -> Ints | None:
    """A number for each row, the same for copies of one row. None if there are no copies."""
    alike = _alike(features)
    if alike is None:
        return None
    target = pd.factorize(y)[0]
    same = _refine(alike, target)
    sizes = np.bincount(same)
    if len(sizes) < FEWEST_DISTINCT or sizes.max() == 1:
        return None

    # If every row occurs a multiple of k times, the table was pasted in k times.
    pasted = int(np.gcd.reduce(sizes))
    turn = pd.Series(same).groupby(same).cumcount().to_numpy()
    originals = np.flatnonzero(turn % pasted == 0)
    copied = np.zeros(alike.max() + 1, dtype=bool)
    unexplained = _beyond_chance(features, originals, alike, target, same)
    copied[alike[unexplained]] = True
    if pasted == 1 and not copied.any():
        return None
    return pd.factorize(np.where(copied[alike], -1 - alike, _refine(same, turn // pasted)))[0]


def _refine(sets: Ints, codes: Ints) -> Ints:
    return pd.factorize(sets * (codes.max() + 1) + codes)[0]


def _codes(column: pd.Series) -> Ints:
    return pd.factorize(column)[0] + 1


def _alike(features: pd.DataFrame) -> Ints | None:
    """Sets of rows with equal features. Rows drop out as they prove unique, so most tables are
    settled by their first few columns."""
    rows = np.arange(len(features))
    sets = np.zeros(len(rows), dtype=int)
    for _, column in features.items():
        sets = _refine(sets, _codes(column.take(rows)))
        repeated = np.bincount(sets)[sets] > 1
        rows, sets = rows[repeated], sets[repeated]
        if not len(rows):
            return None
    alike = -1 - np.arange(len(features))
    alike[rows] = sets
    return pd.factorize(alike)[0]


def _beyond_chance(
    features: pd.DataFrame, rows: Ints, alike: Ints, target: Ints, same: Ints
) -> Ints:
    """Those of `rows` that repeat far more than independent columns would make them."""
    alike, target, same = alike[rows], target[rows], same[rows]
    twins = np.bincount(alike)[alike] - 1
    exact_twins = np.bincount(same)[same] - 1
    expected = np.full(len(rows), float(len(rows)))
    for _, column in features.items():
        codes = _codes(column.take(rows))
        expected *= np.bincount(codes)[codes] / len(rows)
        if expected.max() < CHANCE_SHARE:
            break
    surprising = (twins > 0) & (expected < CHANCE_SHARE * twins)
    if not surprising.any():
        return rows[:0]

    # Related columns repeat more than independent ones would, but then targets often differ.
    agreement = np.mean(exact_twins[surprising] / twins[surprising])
    by_chance = np.mean(np.bincount(target)[target[surprising]] - 1) / (len(rows) - 1)
    if agreement < min(by_chance + LEAST_AGREEMENT * (1 - by_chance), TELLING * by_chance):
        return rows[:0]
    return rows[surprising & (exact_twins > 0)]
