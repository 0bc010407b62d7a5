"""Detect the columns that name a repeated entity, such as a person, as in panel data.

Holding out any useful category hurts the score, so a model cannot tell it from an entity. What can
is how the rows were collected: an entity's rows come as a set, a category's are drawn one by one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.stats import group_sums
from outfold.data.structure import names
from outfold.data.structure.columns import INSPECTED_ROWS, all_columns, inspected_rows, numbers_of
from outfold.data.structure.groups import group_codes, is_label, sample_groups, stacked_group_codes
from outfold.data.structure.time_columns import TimeColumn

MIN_LEVELS = 8  # with fewer, the levels are kinds rather than a sample of individuals
MANY_LEVELS = 20  # from here on, the sizes and order of the groups are evidence too
# Examining a column reads all its rows, so a long or wide table gets a shortlist.
MIN_EXAMINED, MAX_EXAMINED, MAX_CELLS, MAX_TRAITS = 4, 25, 50_000_000, 30
# Shares of the rows whose level repeats. Levels of a row or two lie together, and agree with each
# other, all too easily, so those clues need the second.
MIN_REPEATED, MOSTLY_REPEATED = 0.3, 0.7
LARGEST_GROUP = 1 / 3  # of the rows; a larger one could not be held out
UNDERDISPERSION = 3  # the sizes' mean over their variance, which is 1 for Poisson counts
# Rows drawn one by one from entities of all sizes leave many with a row or two, and sizes far more
# varied than Poisson counts. Most of the next rows must then be of entities that were seen.
OVERDISPERSION, MIN_SMALL_GROUPS, MIN_RECURRING = 2, 0.15, 0.75
MAX_RUNS = 1.1  # for each level, which allows a few stray rows
# Pairs of one level's rows at one time: chance must give enough to miss, and few may be there.
MIN_CHANCE_PAIRS, MAX_PAIRS_SEEN = 8, 0.05
# The share of a trait's variance that may lie within levels. Less if those are numbers, as a
# measurement that mostly repeats with another column is only correlated with it.
WITHIN_CATEGORIES, WITHIN_NUMBERS = 0.15, 0.01
MAX_CONSTANT = 0.9  # a column with one value in more of its rows is steady in any group

# For a batch beside its source:
MAX_DISTINCT = 0.7  # levels for each row; more leave too few repeats to measure
FIRST_ROWS, MAX_SCORED = 200, 100  # rows and columns, which bound the cost on a wide table
MIN_INTRACLASS_CORRELATION = 0.15  # weaker groups add little to the design effect
FALSE_ALARMS = 1e-3  # of the F tests, over all columns: every candidate gets its own


@dataclass(frozen=True)
class EntityColumn:
    name: str
    groups: Ints
    # Why it is taken for an entity, as phrases.
    clues: tuple[str, ...] = ()
    # The time columns in which each entity has one row at a time.
    panel_times: tuple[str, ...] = ()
    # Whether rows were drawn one by one from entities that go on, such as a firm's managers, so
    # that later rows will mostly be of these same ones. A panel draws the entities themselves.
    recurring: bool = False


def find_entity_columns(
    problem: Problem, time_columns: dict[str, TimeColumn], most: int
) -> dict[str, EntityColumn]:
    """Those with the most clues first, and one name only for each way of grouping the rows."""
    found = (_examine(problem, *named, time_columns) for named in _shortlist(problem, time_columns))
    distinct: list[EntityColumn] = []
    for entity in sorted(filter(None, found), key=lambda entity: -len(entity.clues)):
        if not any(np.array_equal(entity.groups, other.groups) for other in distinct):
            distinct.append(entity)
    return {entity.name: entity for entity in distinct[:most]}


def find_new_entities(
    source: pd.DataFrame, batch: pd.DataFrame, scores: Floats, scored: list[str]
) -> str | None:
    """The column whose values repeat, are mostly new in the batch, and set other columns' values.

    `scores` are the source's standardised ranks in the columns `scored`.
    """
    best, found = MIN_INTRACLASS_CORRELATION, None
    for name, count in source.count().items():
        if not MIN_LEVELS <= _distinct(source[name]) <= MAX_DISTINCT * count:
            continue
        ours, theirs = source[name].dropna(), batch[name].dropna()
        if not len(theirs):
            continue
        if name in scored and theirs[:FIRST_ROWS].isin(ours.unique()).mean() > 0.5:
            continue
        groups, later = np.split(stacked_group_codes(source[name], batch[name]), [len(source)])
        if name in scored and np.isin(later, groups).mean() > 0.5:
            continue
        others = scores[:, [at for at, other in enumerate(scored) if other != name][:MAX_SCORED]]
        # A label is likelier the cause of a grouping than a measurement made once for each group.
        strength = _intraclass_correlation(others, groups) * (1 if is_label(ours) else 0.5)
        if strength > best:
            best, found = strength, str(name)
    return found


def _distinct(column: pd.Series) -> int:
    """As `nunique`, in a third of the time on floats."""
    if column.dtype != np.float64:
        return column.nunique()
    ordered = np.sort(column.to_numpy())
    return int(np.count_nonzero(ordered[1:] > ordered[:-1]) + (ordered[:1] == ordered[:1]).sum())


def aliases(problem: Problem, name: str, groups: Ints) -> list[str]:
    """The features that name these very groups, such as a person's number and their name."""
    rows = inspected_rows(len(problem))
    wanted = pd.factorize(groups[rows])[0]
    return [
        str(other)
        for other, column in problem.features.items()
        if other == name
        or (
            (isinstance(column.dtype, pd.CategoricalDtype) or names.is_key(str(other)))
            and np.array_equal(pd.factorize(group_codes(column.take(rows)))[0], wanted)
        )
    ]


def _shortlist(problem: Problem, times: dict[str, TimeColumn]) -> list[tuple[str, pd.Series]]:
    rows = inspected_rows(len(problem))
    ranked = []
    for name, column in all_columns(problem).items():
        named = names.is_entity(name) or names.is_key(name)
        if column.dtype.kind == "M" or name in times or (names.is_time(name) and not named):
            continue
        if column.dtype.kind == "f" and (column.to_numpy()[rows] % 1 > 0).any():
            continue
        if (levels := column.take(rows).nunique()) >= MIN_LEVELS:
            ranked.append((not named, column.dtype.kind == "f", -levels, name, column))
    ranked.sort(key=lambda entry: entry[:3])
    most = np.clip(MAX_CELLS // len(problem), MIN_EXAMINED, MAX_EXAMINED)
    return [entry[3:] for entry in ranked[:most]]


def _examine(
    problem: Problem, name: str, column: pd.Series, times: dict[str, TimeColumn]
) -> EntityColumn | None:
    groups = group_codes(column)
    sizes = np.bincount(groups)[: column.nunique()]
    repeated = sizes[sizes > 1].sum() / len(groups)
    if repeated < MIN_REPEATED or sizes.max() / len(groups) > LARGEST_GROUP:
        return None
    rows = sample_groups(groups, INSPECTED_ROWS, 0)
    numeric = column.dtype.kind == "f"
    # Numbered in order of value, so that a measurement's smooth effects show.
    codes = np.unique(column.to_numpy()[rows] if numeric else groups[rows], return_inverse=True)[1]
    may_be_ids = len(sizes) >= MANY_LEVELS and not names.is_category(name)

    clues = []
    if names.is_entity(name) or (names.is_key(name) and may_be_ids):
        clues.append("its name says so")
    elif numeric and _is_smooth(codes, problem.y[rows]):
        return None
    panel_times = tuple(key for key, time in times.items() if _is_panel(codes, time.times[rows]))
    if panel_times:
        clues.append("each has one row at a time")
    if may_be_ids and repeated >= MOSTLY_REPEATED:
        # Entities are many and small. Categories are few and large, and may be so by design.
        balanced = sizes.var() <= sizes.mean() / UNDERDISPERSION and np.median(sizes) > 1
        if balanced and sizes.mean() <= 2 * len(sizes):
            clues.append("their numbers of rows are more equal than chance would make them")
        if 2 * sizes.mean() <= len(sizes):
            if np.count_nonzero(np.diff(groups)) < MAX_RUNS * (groups.max() + 1):
                clues.append("each one's rows lie together")
            if trait := _fixed_trait(problem, name, rows, codes, numeric):
                clues.append(f"each keeps its {trait!r}")
    recurring = not panel_times and not names.is_entity(name) and _drawn_by_row(groups, sizes)
    return EntityColumn(name, groups, tuple(clues), panel_times, recurring) if clues else None


def _drawn_by_row(groups: Ints, sizes: Ints) -> bool:
    """Whether the sizes are long-tailed, and the table's last rows are mostly of earlier groups."""
    earlier, last = np.split(groups, [len(groups) * 4 // 5])
    return bool(
        sizes.var() >= OVERDISPERSION * sizes.mean()
        and np.mean(sizes <= 2) >= MIN_SMALL_GROUPS
        and np.isin(last, earlier).mean() >= MIN_RECURRING
    )


def _is_smooth(codes: Ints, values: Floats) -> bool:
    """Whether neighbouring levels have like means, as a measurement's do (von Neumann's ratio)."""
    means = np.bincount(codes, weights=values) / np.bincount(codes)
    return bool(np.mean(np.diff(means) ** 2) < means.var())


def _is_panel(codes: Ints, times: Floats) -> bool:
    """Whether hardly a level has two rows at one time, although chance would give many."""
    steps = pd.factorize(times)[0] + 1
    cells = pd.factorize(codes * (steps.max() + 1) + steps)[0]
    by_chance = _pairs(codes) * _pairs(steps) / _pairs(np.zeros_like(codes))
    return by_chance >= MIN_CHANCE_PAIRS and _pairs(cells) <= MAX_PAIRS_SEEN * by_chance


def _pairs(codes: Ints) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _fixed_trait(problem: Problem, name: str, rows: Ints, codes: Ints, numeric: bool) -> str | None:
    """Another column that hardly varies within a level, and is no function of a measurement."""
    sizes = np.bincount(codes)
    if (freedom := len(rows) - len(sizes)) < MANY_LEVELS:
        return None
    for other, column in problem.features.iloc[:, :MAX_TRAITS].items():
        values = numbers_of(column.take(rows))
        if other == name or np.isnan(values).any():
            continue
        if column.dtype.kind != "f":
            # Codes in order of appearance would follow any column that the file is sorted by.
            values = np.random.default_rng(0).permutation(int(values.max()) + 1)[values.astype(int)]
        # Ranks, so that a few outliers do not make up the whole variance.
        ranks = pd.Series(values).rank().to_numpy()
        within = ranks - (np.bincount(codes, weights=ranks) / sizes)[codes]
        most = (WITHIN_NUMBERS if numeric else WITHIN_CATEGORIES) * ranks.var()
        varied = np.unique(values, return_counts=True)[1].max() < MAX_CONSTANT * len(rows)
        if (
            within @ within / freedom < most
            and varied
            and not (numeric and _is_smooth(codes, ranks))
        ):
            return str(other)
    return None


def _intraclass_correlation(scores: Floats, groups: Ints) -> float:
    """The share of variance between groups: a blend of the three columns that show most.

    It is taken from the differences between successive groups, so that a measurement which has
    merely shifted, and changes the other columns smoothly, scores nothing.
    """
    sizes, sums = group_sums(scores, groups)
    freedom = len(groups) - len(sizes)
    if freedom < 2 or not scores.shape[1]:
        return 0.0
    within = (scores.astype(float) ** 2).sum(axis=0) - (sums**2 / sizes[:, None]).sum(axis=0)
    within = np.maximum(within / freedom, 1e-9)
    noise = 1 / sizes[1:] + 1 / sizes[:-1]
    jumps = (np.diff(sums / sizes[:, None], axis=0) ** 2 / noise[:, None]).mean(axis=0)
    # Successive differences overlap, which leaves them two thirds of their degrees of freedom.
    p_values = special.fdtrc(2 * len(noise) / 3, freedom, jumps / within)
    between = (jumps - within) / np.mean(2 / noise)
    shares = np.sort(np.where(p_values < FALSE_ALARMS / scores.shape[1], between, 0))[::-1][:3]
    return float(0.6 * shares[0] + 0.4 * shares.mean())
