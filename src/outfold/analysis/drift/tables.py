"""Test two tables for drift without a model, allowing for time, entities and duplicate rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from outfold.analysis.drift.binning import BinnedTable, kind_of, rank_scores
from outfold.analysis.drift.comparison import DriftTests, order_matters, run_drift_tests
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.sampling import sample_size
from outfold.analysis.drift.time_columns import find_batch_time_columns, time_order
from outfold.core.errors import InputError, listing, suggestion
from outfold.core.settings.drift import ComparisonSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.analysis import TableStructure
from outfold.data.structure.duplicates import stacked_duplicate_sets
from outfold.data.structure.entity_columns import EntityColumn, find_new_entities
from outfold.data.structure.groups import is_label, stacked_group_codes
from outfold.data.table import Table
from outfold.data.usable import is_key_name, is_row_counter

# The mix of a few stores can drift. That of thousands of customers always does.
_MAX_KEYS_TO_COMPARE = 50


@dataclass(frozen=True)
class TableDrift:
    comparison: DriftTests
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
    most = sample_size(len(names))
    source, batch = (
        frame[shared].take(sample_positions(len(frame), most, settings.seed))
        for frame in (source, batch)
    )

    binned = replace(BinnedTable.of(source[names]), time=settings.time)
    dates = (
        name
        for name in find_batch_time_columns(binned, batch)
        if kind_of(source[name]) == "datetime"
    )
    time, duration_ratio = settings.time or next(dates, None), sizes[0] / sizes[1]
    if time is not None:
        (ours, lasted), (theirs, lasts) = time_order(source[time]), time_order(batch[time])
        source, batch = source.take(ours), batch.take(theirs)
        binned = replace(binned, codes=binned.codes[ours], time=time)
        duration_ratio = lasted / lasts if lasted and lasts else duration_ratio

    structure = _find_structure(source, batch, binned, settings)
    group, groups, in_order = next(iter(structure.entity_columns), None), None, False
    if not settings.independent:
        steady = [name for name in names if name not in structure.time_columns]
        others = binned.select(steady)
        in_order = time is not None or order_matters(others, batch)
        if group is not None:
            groups = structure.entity_columns[group].groups
        else:
            groups = stacked_duplicate_sets(source[steady], batch[steady], others.codes)
    dependence = RowDependence(
        None if groups is None else groups[: len(source)],
        None if groups is None else groups[len(source) :],
        duration_ratio if in_order else None,
    )
    left_out = {name: "identifier" for name in shared if name not in names}
    if group in names and is_label(source[group]):
        left_out[group] = "identifier"
    binned = binned.select([name for name in names if name not in left_out])
    times = structure.time_columns
    comparison = run_drift_tests(binned, batch, dependence, times, settings, settings.false_alarms)
    comparison = replace(comparison, skipped=left_out | comparison.skipped)
    return TableDrift(comparison, unmatched, group, time, dependence, sizes)


def identifier_columns(table: Table) -> set[str]:
    """Those that name or count the rows, or that are keys of something there is much of."""
    return {
        name
        for name, column in table.frame.items()
        if table.schema.columns[name].type == "identifier"
        or is_row_counter(name, column)
        or (is_key_name(name) and column.nunique() > _MAX_KEYS_TO_COMPARE and is_label(column))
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


def _find_structure(
    source: pd.DataFrame, batch: pd.DataFrame, binned: BinnedTable, settings: ComparisonSettings
) -> TableStructure:
    """The time columns, and at most one entity column, numbered over both tables' rows."""
    times, group = find_batch_time_columns(binned, batch), settings.group
    if group is None and not settings.independent:
        steady = [name for name in binned.bins if name not in times]
        scores = rank_scores(binned.select(steady).codes)
        group = find_new_entities(source.drop(columns=list(times)), batch, scores, steady)
    if group is None:
        return TableStructure(times, {})
    entity = EntityColumn(group, stacked_group_codes(source[group], batch[group]))
    return TableStructure(times, {group: entity})
