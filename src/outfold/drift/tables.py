"""Compare two tables with no model, after finding what tells the time and which rows are alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.arrays import Ints
from outfold.drift.clocks import find_clocks, time_order
from outfold.drift.comparison import Comparison, compare, order_matters
from outfold.drift.dependence import RowDependence
from outfold.drift.grouping import find_copies, find_group, group_numbers, is_label
from outfold.drift.sampling import enough_rows, sample_positions
from outfold.drift.sketch import Sketch, kind_of, rank_scores
from outfold.errors import InputError, listing, suggestion
from outfold.settings.drift import ComparisonSettings
from outfold.tables.table import Table
from outfold.tables.usable import is_key_name, is_row_counter

# The mix of a few stores can drift. That of thousands of customers always does.
_MOST_KEYS_TO_COMPARE = 50


@dataclass(frozen=True)
class TableDrift:
    comparison: Comparison
    # Columns that could not be matched, each with what is wrong.
    unmatched: dict[str, str]
    # What made rows dependent.
    group: str | None
    time: str | None
    dependence: RowDependence
    # The rows of the whole tables, of which the comparison may have seen samples.
    sizes: tuple[int, int]

    @property
    def verdict(self) -> str:
        return "shifted" if self.comparison.shifted else "none"


def compare_tables(
    source: pd.DataFrame,
    batch: pd.DataFrame,
    settings: ComparisonSettings | None = None,
    identifiers: Collection[str] = (),
    sizes: tuple[int, int] | None = None,
) -> TableDrift:
    """Frames are typed as a Problem's features. If they are samples, give the tables' `sizes`."""
    settings = settings or ComparisonSettings()
    sizes = sizes or (len(source), len(batch))
    unmatched = unmatched_columns(source, batch)
    shared = [name for name in source if name not in unmatched]
    for named in (settings.group, settings.time):
        if named is not None and named not in shared:
            raise InputError(
                f"{named!r} is not a column of both tables. {suggestion(named, shared)}"
            )
    names = [name for name in shared if name not in identifiers and name != settings.group]
    _require_something(source, batch, names)
    most = enough_rows(len(names))
    source, batch = (
        frame[shared].take(sample_positions(len(frame), most, settings.seed))
        for frame in (source, batch)
    )

    sketch = replace(Sketch.of(source[names]), time=settings.time)
    clocks = find_clocks(sketch, batch)
    dates = [name for name in clocks if kind_of(source[name]) == "datetime"]
    time, longer = settings.time or next(iter(dates), None), sizes[0] / sizes[1]
    if time is not None:
        (ours, lasted), (theirs, lasts) = time_order(source[time]), time_order(batch[time])
        source, batch = source.take(ours), batch.take(theirs)
        sketch = replace(sketch, codes=sketch.codes[ours], time=time)
        clocks = find_clocks(sketch, batch)
        longer = lasted / lasts if lasted and lasts else longer

    group, groups, in_order = None, None, False
    if not settings.independent:
        others = sketch.select([name for name in names if name not in clocks])
        group, groups = _groups(source, batch, others, clocks, settings.group)
        in_order = time is not None or order_matters(others, batch)
    dependence = RowDependence(
        None if groups is None else groups[: len(source)],
        None if groups is None else groups[len(source) :],
        longer if in_order else None,
    )
    left_out = {name: "identifier" for name in shared if name not in names}
    if group in names and is_label(source[group]):
        left_out[group] = "identifier"
    sketch = sketch.select([name for name in names if name not in left_out])
    comparison = compare(sketch, batch, dependence, clocks, settings, settings.false_alarms)
    comparison = replace(comparison, skipped=left_out | comparison.skipped)
    return TableDrift(comparison, unmatched, group, time, dependence, sizes)


def identifier_columns(table: Table) -> set[str]:
    """Those that name or count the rows, or that are keys of something there is much of."""
    return {
        name
        for name, column in table.frame.items()
        if table.schema.columns[name].type == "identifier"
        or is_row_counter(name, column)
        or (is_key_name(name) and column.nunique() > _MOST_KEYS_TO_COMPARE and is_label(column))
    }


def unmatched_columns(source: pd.DataFrame, batch: pd.DataFrame) -> dict[str, str]:
    unmatched = {}
    for name in source:
        if name not in batch:
            unmatched[name] = "only in the source"
            continue
        ours, theirs = kind_of(source[name]), kind_of(batch[name])
        if ours != theirs and source[name].notna().any() and batch[name].notna().any():
            unmatched[name] = f"{ours} in the source but {theirs} in the batch"
    return unmatched | {name: "only in the batch" for name in batch if name not in source}


def _require_something(source: pd.DataFrame, batch: pd.DataFrame, names: list[str]) -> None:
    if not len(source) or not len(batch):
        raise InputError("One of the tables has no rows, so there is nothing to compare.")
    if not names:
        raise InputError(
            f"The tables share no column that can be compared. One has {listing(source)}, and the "
            f"other {listing(batch)}. Give them the same headers, or name an identifier in --keep."
        )


def _groups(
    source: pd.DataFrame,
    batch: pd.DataFrame,
    sketch: Sketch,
    clocks: Collection[str],
    named: str | None,
) -> tuple[str | None, Ints | None]:
    """The column that groups the rows, and a group number for each row of both tables."""
    names = list(sketch.rulers)
    candidates = [name for name in source if name not in clocks]
    group = named or find_group(source[candidates], batch, rank_scores(sketch.codes), names)
    if group is not None:
        return group, np.asarray(group_numbers(source[group], batch[group]))
    return None, find_copies(source[names], batch[names], sketch.codes)
