"""Columns that look like a repeated entity, such as a person, rather than an ordinary category.

Holding out any useful category hurts the score, so a trial cannot tell the two apart. What can is
how the rows were collected: an entity's rows come as a set, a category's are drawn one by one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.assessment.column_names import names_category, names_entity, names_key, names_time
from outfold.assessment.probe import whole_units
from outfold.assessment.solo import numbers_of
from outfold.assessment.time_columns import ROWS_GLANCED_AT, Clock, all_columns, glance
from outfold.problem import Problem
from outfold.resampling.grouped import group_codes

FEWEST_LEVELS = 8
FEWEST_UNNAMED = 20
MOST_EXAMINED = 25
MOST_COMPARED = 30
# Examining a column reads all its rows.
MOST_CELLS = 50_000_000
LEAST_REPEATED = 0.3
MOSTLY_REPEATED = 0.7


@dataclass(frozen=True)
class Entity:
    name: str
    groups: Ints
    # Why it is taken for an entity, as phrases.
    clues: tuple[str, ...]
    # The clocks by which each entity has one row at a time.
    clocks: tuple[str, ...]


def find_entities(problem: Problem, clocks: list[Clock], most: int) -> list[Entity]:
    """Those with the most clues first, and one name only for each way of grouping the rows."""
    found = []
    for name, column in _shortlist(problem, {clock.name for clock in clocks}):
        groups = group_codes(column)
        clues, keys = _clues(problem, name, column, groups, clocks)
        if clues:
            found.append(Entity(name, groups, clues, keys))
    distinct: list[Entity] = []
    for entity in sorted(found, key=lambda entity: -len(entity.clues)):
        if not any(np.array_equal(entity.groups, other.groups) for other in distinct):
            distinct.append(entity)
    return distinct[:most]


def aliases(problem: Problem, name: str, groups: Ints) -> list[str]:
    """The features that name these very groups, such as a person's number and their name."""
    rows = glance(len(problem))
    wanted = pd.factorize(groups[rows])[0]
    return [
        str(other)
        for other, column in problem.features.items()
        if other == name
        or (
            (isinstance(column.dtype, pd.CategoricalDtype) or names_key(str(other)))
            and np.array_equal(pd.factorize(group_codes(column.take(rows)))[0], wanted)
        )
    ]


def _shortlist(problem: Problem, clocks: set[str]) -> list[tuple[str, pd.Series]]:
    rows = glance(len(problem))
    ranked = []
    for name, column in all_columns(problem):
        named = names_entity(name) or names_key(name)
        if column.dtype.kind == "M" or name in clocks or (names_time(name) and not named):
            continue
        if column.dtype.kind == "f" and (column.to_numpy()[rows] % 1 > 0).any():
            continue
        if (levels := column.take(rows).nunique()) >= FEWEST_LEVELS:
            ranked.append((not named, column.dtype.kind == "f", -levels, name, column))
    ranked.sort(key=lambda entry: entry[:3])
    return [entry[3:] for entry in ranked[: np.clip(MOST_CELLS // len(problem), 4, MOST_EXAMINED)]]


def _clues(
    problem: Problem, name: str, column: pd.Series, groups: Ints, clocks: list[Clock]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The clues, and the clocks that key the rows along with this column."""
    sizes = np.bincount(groups)[: column.nunique()]
    repeated = sizes[sizes > 1].sum() / len(groups)
    if repeated < LEAST_REPEATED or sizes.max() > len(groups) / 3:
        return (), ()
    rows = whole_units(groups, ROWS_GLANCED_AT, 0)
    numeric = column.dtype.kind == "f"
    # Numbered in order of value, so that a measurement's smooth effects show.
    codes = np.unique(column.to_numpy()[rows] if numeric else groups[rows], return_inverse=True)[1]
    many = len(sizes) >= FEWEST_UNNAMED
    ordinary = names_category(name)

    clues = []
    if names_entity(name) or (names_key(name) and many and not ordinary):
        clues.append("its name says so")
    elif numeric and _is_smooth(codes, problem.y[rows]):
        return (), ()
    keys = tuple(clock.name for clock in clocks if _once_each(codes, clock.times[rows]))
    if keys:
        clues.append("each has one row at a time")
    # Levels of a row or two lie together, and agree with each other, all too easily.
    if ordinary or not many or repeated < MOSTLY_REPEATED:
        return tuple(clues), keys
    if sizes.var() <= sizes.mean() / 3 and np.median(sizes) > 1 and sizes.mean() <= 2 * len(sizes):
        clues.append("their numbers of rows are more equal than chance would make them")
    if 2 * sizes.mean() <= len(sizes):
        if np.count_nonzero(np.diff(groups)) < 1.1 * (groups.max() + 1):
            clues.append("each one's rows lie together")
        if trait := _fixed_trait(problem, name, rows, codes, numeric):
            clues.append(f"each keeps its {trait!r}")
    return tuple(clues), keys


def _is_smooth(codes: Ints, values: Floats) -> bool:
    """Whether neighbouring levels have like means, as those of a measurement do."""
    means = np.bincount(codes, weights=values) / np.bincount(codes)
    return bool(np.mean(np.diff(means) ** 2) < means.var())


def _once_each(codes: Ints, times: Floats) -> bool:
    """Whether no level has two rows at one time, although chance would give many."""
    steps = pd.factorize(times)[0] + 1
    cells = pd.factorize(codes * (steps.max() + 1) + steps)[0]
    by_chance = _pairs(codes) * _pairs(steps) / _pairs(np.zeros_like(codes))
    return by_chance >= 8 and _pairs(cells) <= 0.05 * by_chance


def _pairs(codes: Ints) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _fixed_trait(problem: Problem, name: str, rows: Ints, codes: Ints, numeric: bool) -> str | None:
    """Another column that hardly varies within a level, and is no function of a measurement."""
    sizes = np.bincount(codes)
    if len(rows) - len(sizes) < FEWEST_UNNAMED:
        return None
    for other, column in problem.features.iloc[:, :MOST_COMPARED].items():
        values = numbers_of(column.take(rows))
        if other == name or np.isnan(values).any():
            continue
        if column.dtype.kind != "f":
            # Codes in order of appearance would follow any column that the file is sorted by.
            values = np.random.default_rng(0).permutation(int(values.max()) + 1)[values.astype(int)]
        # Ranks, so that a few outliers do not make up the whole variance.
        ranks = pd.Series(values).rank().to_numpy()
        within = ranks - (np.bincount(codes, weights=ranks) / sizes)[codes]
        # A measurement that mostly repeats with another column is only correlated with it.
        most = 0.01 if numeric else 0.15
        steady = within @ within / (len(rows) - len(sizes)) < most * ranks.var()
        varied = np.unique(values, return_counts=True)[1].max() < 0.9 * len(rows)
        if steady and varied and not (numeric and _is_smooth(codes, ranks)):
            return str(other)
    return None
