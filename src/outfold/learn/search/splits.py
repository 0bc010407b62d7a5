"""How much of the folds a search uses: more for a short table, a sample for a long one."""

import numpy as np

from outfold.core.arrays import Ints
from outfold.core.problem import Problem
from outfold.core.stats import sample_positions
from outfold.learn.resampling.folds import Folds, Split, splits_of
from outfold.learn.search.duplicate_rows import with_copies_held_out

# Held-out rows enough to tell candidates apart and to give a narrow interval.
_ENOUGH_ROWS = 15_000
_ENOUGH_UNITS = 1_000
_ENOUGH_OF_A_CLASS = 300
# Zeros tell little, and what the other rows tell is weak.
_ENOUGH_ABOVE_ZERO = 10_000
# A longer table is sampled for the search, which bounds its time. The final fit takes all rows.
_MAX_TRAINING_CELLS = 8_000_000
_MAX_HELD_OUT_CELLS = 100_000


def search_splits(
    problem: Problem, folds: Folds, repeats: int, seed: int, copies_apart: bool = False
) -> tuple[Split, ...]:
    # The last comes first, as the pilot: forward in time, it has the most training rows.
    splits = folds.splits[::-1]
    random = np.random.default_rng(seed)
    if folds.kind in ("random", "group"):
        rounds = [splits, *(_reshuffled(problem, folds, random) for _ in range(repeats - 1))]
        if copies_apart:
            rounds = [with_copies_held_out(each, folds.units) for each in rounds]
        splits = sum(rounds[1:], rounds[0][: _splits_needed(problem, rounds[0], folds.units)])
    training = max_search_rows(problem.features.shape[1])
    held_out = max(_MAX_HELD_OUT_CELLS // max(problem.target.outputs // 3, 1), 10_000) // len(
        splits
    )
    return tuple(
        (
            _at_most(training, train, random),
            _at_most(max(held_out, 1000), test, random, problem.queries),
        )
        for train, test in splits
    )


def max_search_rows(columns: int) -> int:
    """The most training rows in a fold."""
    return max(_MAX_TRAINING_CELLS // max(columns, 20), 5_000)


def restricted(folds: Folds, rows: Ints) -> Folds:
    """The same folds among these rows alone, numbered from 0."""
    inner = [
        (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b)))
        for a, b in folds.splits
    ]
    splits = tuple((train, test) for train, test in inner if len(train) and len(test))
    units = np.unique(folds.units[rows], return_inverse=True)[1]
    return Folds(folds.kind, folds.column, splits, units, folds.second_column)


def _splits_needed(problem: Problem, splits: tuple[Split, ...], units: Ints) -> int:
    for count in range(1, len(splits)):
        rows = np.concatenate([test for _, test in splits[:count]])
        if len(rows) < _ENOUGH_ROWS or len(np.unique(units[rows])) < _ENOUGH_UNITS:
            continue
        if problem.target.deviance and np.count_nonzero(problem.y[rows]) < _ENOUGH_ABOVE_ZERO:
            continue
        if (
            problem.target.positive is None
            or np.bincount(problem.y[rows], minlength=2).min() >= _ENOUGH_OF_A_CLASS
        ):
            return count
    return len(splits)


def _reshuffled(problem: Problem, folds: Folds, random: np.random.Generator) -> tuple[Split, ...]:
    """New stratified folds of whole units, for repeated cross-validation."""
    first_rows = np.unique(folds.units, return_index=True)[1]
    strata = problem.y[first_rows] * bool(problem.target.classes)
    order = np.lexsort((random.random(len(first_rows)), strata))
    return splits_of((np.argsort(order) % len(folds.splits))[folds.units])


def _at_most(
    count: int, rows: Ints, random: np.random.Generator, queries: Ints | None = None
) -> Ints:
    if len(rows) <= count:
        return rows
    if queries is None:
        return rows[sample_positions(len(rows), count, random)]
    # A query is scored whole or not at all.
    distinct = random.permutation(np.unique(queries[rows]))
    return rows[np.isin(queries[rows], distinct[: 1 + len(distinct) * count // len(rows)])]
