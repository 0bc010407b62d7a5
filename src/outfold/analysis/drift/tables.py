"""Test two tables for drift without a model, allowing for time, entities and duplicate rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from outfold.analysis.drift.binning import BinnedTable, kind_of, kind_of_type, rank_scores
from outfold.analysis.drift.comparison import DriftTests, drift_findings, run_drift_tests
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.sampling import sample_size
from outfold.analysis.drift.time_columns import find_batch_time_columns, order_matters, time_order
from outfold.core.errors import InputError, listing, suggestion
from outfold.core.findings import Finding
from outfold.core.settings.analysis import ComparisonSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.duplicates import stacked_duplicate_sets
from outfold.data.structure.entity_columns import find_new_entities
from outfold.data.structure.groups import is_label, stacked_group_codes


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

    @property
    def findings(self) -> list[Finding]:
        return [_schema_finding(self), *drift_findings(self.comparison), _dependence_finding(self)]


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
    unmatched = _unmatched_columns(source, batch)
    shared = [name for name in source if name not in unmatched]
    for named in (settings.group, settings.time):
        if named is not None and named not in shared:
            raise InputError(
                f"{named!r} is not a column of both tables. {suggestion(named, shared)}"
            )
    names = [name for name in shared if name not in identifiers and name != settings.group]
    if not len(source) or not len(batch):
        raise InputError("One of the tables has no rows, so there is nothing to compare.")
    if not names:
        raise InputError(
            f"The tables share no column that can be compared. One has {listing(source)}, and the "
            f"other {listing(batch)}. Give them the same headers, or name an identifier in --keep."
        )
    most = sample_size(len(names))
    source, batch = (
        frame[shared].take(sample_positions(len(frame), most, settings.seed))
        for frame in (source, batch)
    )

    binned = replace(BinnedTable.of(source[names]), time=settings.time)
    times = find_batch_time_columns(binned, batch)
    time = settings.time or next((n for n in times if kind_of(source[n]) == "datetime"), None)
    duration_ratio = sizes[0] / sizes[1]
    if time is not None:
        (ours, lasted), (theirs, lasts) = time_order(source[time]), time_order(batch[time])
        source, batch = source.take(ours), batch.take(theirs)
        binned = replace(binned, codes=binned.codes[ours], time=time)
        duration_ratio = lasted / lasts if lasted and lasts else duration_ratio
        times = find_batch_time_columns(binned, batch)

    group, dependence = settings.group, RowDependence()
    if not settings.independent:
        steady = [name for name in names if name not in times]
        others = binned.select(steady)
        if group is None:
            scores = rank_scores(others.codes)
            group = find_new_entities(source.drop(columns=times), batch, scores, steady)
        if group is None:
            groups = stacked_duplicate_sets(source[steady], batch[steady], others.codes)
        else:
            groups = stacked_group_codes(source[group], batch[group])
        if groups is not None:
            dependence = RowDependence(groups[: len(source)], groups[len(source) :])
        if time is not None or order_matters(others, batch):
            dependence = replace(dependence, duration_ratio=duration_ratio)
    left_out = {name: "identifier" for name in shared if name not in names}
    if group in names and is_label(source[group]):
        left_out[group] = "identifier"
    binned = binned.select([name for name in names if name not in left_out])
    comparison = run_drift_tests(binned, batch, dependence, times, settings, settings.false_alarms)
    comparison = replace(comparison, skipped=left_out | comparison.skipped)
    return TableDrift(comparison, unmatched, group, time, dependence, sizes)


def _unmatched_columns(source: pd.DataFrame, batch: pd.DataFrame) -> dict[str, str]:
    unmatched = {}
    kinds = [
        dict(zip(side, map(kind_of_type, side.dtypes), strict=True)) for side in (source, batch)
    ]
    for name in source:
        if name not in batch:
            unmatched[name] = "only in the source"
            continue
        ours, theirs = kinds[0][name], kinds[1][name]
        if ours != theirs and source[name].notna().any() and batch[name].notna().any():
            unmatched[name] = f"{ours} in the source but {theirs} in the batch"
    return unmatched | {name: "only in the batch" for name in batch if name not in source}


def _schema_finding(drift: TableDrift) -> Finding:
    if not drift.unmatched:
        return Finding("schema", "passed", "Both tables have the same columns.")
    faults = [f"{name!r} is {fault}" for name, fault in list(drift.unmatched.items())[:8]]
    more = f", and {len(drift.unmatched) - 8:,} more" if len(drift.unmatched) > 8 else ""
    message = f"Not compared: {'; '.join(faults)}{more}."
    return Finding("schema", "warned", message, tuple(drift.unmatched))


def _dependence_finding(drift: TableDrift) -> Finding:
    if not (dependent := drift.comparison.dependent):
        return Finding("dependent_rows", "passed", "Rows were tested as independent.")
    if drift.group is not None:
        cause = f"Rows with the same {drift.group!r} resemble each other"
    elif drift.dependence.duration_ratio is not None:
        cause = (
            f"Rows resemble their neighbours in {repr(drift.time) if drift.time else 'the file'}"
        )
    else:
        cause = "Many rows are copies"
    factor = max(column.design_effect for column in dependent)
    message = f"{cause}, so the tests count up to {factor:,.0f} rows as one."
    names = tuple(name for name in (drift.group, drift.time) if name is not None)
    if doubtful := drift.comparison.masked:
        message += (
            f" The difference in {listing(doubtful)} is large, but such rows can differ that much "
            "without any drift. If the rows are independent after all, give --independent."
        )
    return Finding(
        "dependent_rows", "warned" if doubtful else "passed", message, names, value=factor
    )
