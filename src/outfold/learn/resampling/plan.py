"""Build the cross-validation folds that the settings ask for."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, suggestion
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.data.structure.duplicates import duplicate_sets
from outfold.data.structure.groups import group_codes
from outfold.data.structure.times import as_times
from outfold.learn.resampling.folds import Folds, Split, splits_of
from outfold.learn.resampling.forward_chaining import (
    forward_group_splits,
    forward_splits,
    time_units,
)
from outfold.learn.resampling.kfold import grouped_folds, stratified_folds
from outfold.learn.resampling.spatial import spatial_blocks

DEFAULT_FOLDS = 5  # the usual trade between the score's bias and the cost of fitting
AREAS_PER_FOLD = 3  # several, so that folds can be balanced and a bootstrap has enough to draw
MANY_DUPLICATES = 0.05  # of the rows; a few are common in clean data, and warrant no warning
LARGEST_MERGED = 0.1  # of the rows: half a fold
MAX_LISTED = 100  # rows in a finding, which people read
DEFAULTS = FoldSettings()


def make_folds(problem: Problem, settings: FoldSettings = DEFAULTS) -> Folds:
    """Folds as the settings say, random if they name no column. Duplicate rows share a fold."""
    count = settings.folds or DEFAULT_FOLDS
    if settings.time is not None:
        times = _times(problem, settings.time)
        if settings.group is None:
            return time_folds(problem, settings.time, times, count, settings.gap)
        return _group_time_folds(problem, settings, times, count)
    if settings.coordinates:
        return _spatial_folds(problem, settings, count)

    duplicates = duplicate_sets(problem.features, problem.y)
    findings = () if duplicates is None else (_duplicates_finding(problem, duplicates),)
    if settings.group is not None:
        groups = _groups(problem, settings.group)
        units = groups if duplicates is None else _merged(groups, duplicates)
        splits = splits_of(grouped_folds(units, problem.y, count, settings.seed))
        return Folds("group", settings.group, splits, units, findings=findings)
    if duplicates is not None:
        splits = splits_of(grouped_folds(duplicates, problem.y, count, settings.seed))
        return Folds("random", None, splits, duplicates, findings=findings)
    splits = splits_of(stratified_folds(problem.y, count, settings.seed))
    return Folds("random", None, splits, np.arange(len(problem)))


def time_folds(
    problem: Problem, name: str, times: Floats, count: int, gap: float | None = None
) -> Folds:
    splits = _enough(forward_splits(times, count, gap), name, gap)
    findings = _undated(problem, name, times)
    return Folds("time", name, splits, time_units(times), findings=findings, times=times)


def column_of(problem: Problem, name: str) -> pd.Series:
    """A feature, or a column that was set aside."""
    for frame in (problem.features, problem.context):
        if name in frame:
            return frame[name]
    if name == problem.target.name:
        raise InputError(f"{name!r} is the target, so it cannot also arrange the folds.")
    if name in problem.dropped:
        raise InputError(f"{name!r} was dropped, so it cannot arrange the folds. Do not drop it.")
    known = [*problem.features, *problem.context]
    raise InputError(f"There is no column {name!r} to make folds by. {suggestion(name, known)}")


def _groups(problem: Problem, name: str) -> Ints:
    column = column_of(problem, name)
    if column.nunique() < 2:
        raise InputError(
            f"{name!r} holds fewer than two groups, so none can be held out. "
            "Name another column in --group, or leave the option out."
        )
    return group_codes(column)


def _times(problem: Problem, name: str) -> Floats:
    column = column_of(problem, name)
    times = as_times(column)
    if times is None:
        example = next(iter(column.dropna()), "")
        raise InputError(
            f"{name!r} cannot be put in order of time: it holds values such as {example!r}. "
            "Give --time a column of dates, numbers or periods such as 2024-Q1."
        )
    return times


def _enough(splits: tuple[Split, ...], name: str, gap: float | None) -> tuple[Split, ...]:
    if splits:
        return splits
    remedy = "Shorten --gap." if gap else "Name another column in --time, or leave the option out."
    raise InputError(f"{name!r} leaves too few earlier rows to score later ones by. {remedy}")


def _group_time_folds(problem: Problem, settings: FoldSettings, times: Floats, count: int) -> Folds:
    assert settings.group is not None and settings.time is not None
    groups = _groups(problem, settings.group)
    fold_of_row = grouped_folds(groups, problem.y, count, settings.seed)
    splits = forward_group_splits(times, fold_of_row, settings.gap)
    return Folds(
        "group_time",
        settings.group,
        _enough(splits, settings.time, settings.gap),
        groups,
        settings.time,
        _undated(problem, settings.time, times),
    )


def _spatial_folds(problem: Problem, settings: FoldSettings, count: int) -> Folds:
    columns = [column_of(problem, name) for name in settings.coordinates]
    for column in columns:
        if not pd.api.types.is_numeric_dtype(column):
            raise InputError(f"{column.name!r} is not a number. --coordinates takes two numbers.")
    blocks = spatial_blocks(np.column_stack(columns), AREAS_PER_FOLD * count)
    first, second = settings.coordinates
    if blocks.max() == 0:
        raise InputError(
            f"{first!r} and {second!r} put every row at one place, so no area can be held out. "
            "Name other columns in --coordinates, or leave the option out."
        )
    splits = splits_of(grouped_folds(blocks, problem.y, count, settings.seed))
    return Folds("spatial", first, splits, blocks, second)


def _merged(groups: Ints, duplicates: Ints) -> Ints:
    """Groups, merged where one holds a duplicate of another's row."""
    count = groups.max() + 1
    nodes = count + duplicates.max() + 1
    edges = groups, count + duplicates
    links = coo_array((np.ones(len(groups), bool), edges), shape=(nodes, nodes))
    merged = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    # Rows that are common to many groups would chain them into one, and leave nothing to hold out.
    largest = max(LARGEST_MERGED * len(groups), 2 * np.bincount(groups).max())
    return groups if np.bincount(merged).max() > largest or merged.max() == 0 else merged


def _duplicates_finding(problem: Problem, duplicates: Ints) -> Finding:
    repeats = problem.rows[pd.Series(duplicates).duplicated().to_numpy()]
    share = len(repeats) / len(problem)
    return Finding(
        "copied_rows",
        "warned" if share >= MANY_DUPLICATES else "passed",
        f"Rows that repeat an earlier one where chance cannot explain it: {len(repeats):,} of "
        f"{len(problem):,}. Each shares a fold with its original, so the score is not flattered. "
        "If they are mistakes, remove them.",
        rows=tuple(repeats[:MAX_LISTED].tolist()),
        value=share,
        threshold=MANY_DUPLICATES,
    )


def _undated(problem: Problem, name: str, times: Floats) -> tuple[Finding, ...]:
    rows = problem.rows[np.isnan(times)]
    if not len(rows):
        return ()
    message = (
        f"{name!r} is blank in {len(rows):,} of {len(problem):,} rows. The delivered model learns "
        "from them, but they are in no fold. Fill it in to have them scored."
    )
    listed = tuple(rows[:MAX_LISTED].tolist())
    return (Finding("undated_rows", "warned", message, (name,), listed),)
