"""Detect duplicate rows, as opposed to rows that are equal by chance.

Duplicates must share a fold, or each is scored by a model that has seen it. Chance repeats must
not: the next batch will repeat them too, and holding them out together would spoil the model.
"""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints

MIN_DISTINCT = 12  # with fewer distinct rows, the table is a tally of a few cases
CHANCE_SHARE = 0.1  # repeats are duplicates when chance would give under this share of them
# Duplicates share their target. This is the least agreement, from 0 (chance) to 1 (always).
MIN_KAPPA = 0.7
MIN_LIFT = 50  # where targets seldom agree by chance, this many times as often is enough
# With no target to confirm them, rows must hardly ever match by chance, and enough of them must
# repeat to matter to a design effect.
MAX_CHANCE_MATCHES, MIN_REPEATED = 0.05, 0.02
_FIRST_COLUMNS = 8  # hardly any rows match in so many by chance


def duplicate_sets(features: pd.DataFrame, y: Floats) -> Ints | None:
    """A number for each row, which its duplicates share. None if there are none."""
    alike = _equal_features(features)
    if alike is None:
        return None
    target = pd.factorize(y)[0]
    same = _refine(alike, target)
    sizes = np.bincount(same)
    if len(sizes) < MIN_DISTINCT or sizes.max() == 1:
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


def stacked_duplicate_sets(source: pd.DataFrame, batch: pd.DataFrame, codes: Ints) -> Ints | None:
    """The same for two tables without a target. `codes` are the source's cells, binned."""
    agreement = [np.sum((np.bincount(column) / len(codes)) ** 2) for column in codes.T]
    if not agreement or np.prod(agreement) * len(codes) > MAX_CHANCE_MATCHES:
        return None
    # Rows that differ in their most varied columns are no copies, whatever the others hold.
    for columns in (np.argsort(agreement)[:_FIRST_COLUMNS], slice(None)):
        sides = (side.iloc[:, columns] for side in (source, batch))
        hashes = [pd.util.hash_pandas_object(side, index=False).to_numpy() for side in sides]
        repeated = sum(len(side) - len(np.unique(side)) for side in hashes)
        if repeated <= MIN_REPEATED * (len(source) + len(batch)):
            return None
    return pd.factorize(np.concatenate(hashes))[0]


def _refine(sets: Ints, codes: Ints) -> Ints:
    """Split each set by these codes."""
    return pd.factorize(sets * (codes.max() + 1) + codes)[0]


def _codes(column: pd.Series) -> Ints:
    return pd.factorize(column)[0] + 1


def _equal_features(features: pd.DataFrame) -> Ints | None:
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
    matches = np.bincount(alike)[alike] - 1
    exact_matches = np.bincount(same)[same] - 1
    expected = np.full(len(rows), float(len(rows)))
    for _, column in features.items():
        codes = _codes(column.take(rows))
        expected *= np.bincount(codes)[codes] / len(rows)
        if expected.max() < CHANCE_SHARE:
            break
    surprising = (matches > 0) & (expected < CHANCE_SHARE * matches)
    if not surprising.any():
        return rows[:0]

    # Related columns repeat more than independent ones would, but then targets often differ.
    agreement = np.mean(exact_matches[surprising] / matches[surprising])
    by_chance = np.mean(np.bincount(target)[target[surprising]] - 1) / (len(rows) - 1)
    if agreement < min(by_chance + MIN_KAPPA * (1 - by_chance), MIN_LIFT * by_chance):
        return rows[:0]
    return rows[surprising & (exact_matches > 0)]
