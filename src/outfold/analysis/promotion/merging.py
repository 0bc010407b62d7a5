"""The archive, the batch and delayed labels as one table, in which no row comes twice."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

import numpy as np
import pandas as pd

from outfold.analysis.drift.sampling import identifier_columns
from outfold.analysis.monitoring.labels import (
    COMPOSITE_KEY,
    MAX_UNCLEAR,
    NO_ID,
    Labels,
    key_name,
    keyed_labels,
    row_ids,
)
from outfold.analysis.monitoring.row_digests import Mask, RowSet, row_digests
from outfold.analysis.promotion.archive import Archive, filled_formats
from outfold.analysis.promotion.repeats import DistinctCounter, copies_in
from outfold.core.arrays import Ints
from outfold.core.errors import InputError
from outfold.data.schema import ColumnFormat
from outfold.data.spool import Spool, within
from outfold.data.stacking import stacked
from outfold.data.table import Table


@dataclass(frozen=True)
class MergedTable:
    """The archive's rows and then the batch's, with every label that is known.

    The rows stay on disk until they are asked for, by their positions in ascending order.
    """

    # The columns and their formats, without rows.
    header: Table
    target: str
    # Columns that number the rows of a file. Once files are joined, they no longer look it.
    counters: tuple[str, ...]
    # The position of the batch's first row.
    batch_start: int
    # Both tables whole, and where among their rows the archive holds copies of the batch's.
    spool: Spool
    copies: Ints
    # The id's columns, their names in either table, and whether they nearly always name one row.
    id_columns: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    keyed: bool = False
    # The labels of the table of labels that belong to a row, by the digest of its id.
    late: pd.Series | None = None
    # Rows left without their delayed label, because they share an id or were given two labels.
    unclear: int = 0

    def __len__(self) -> int:
        return len(self.spool) - len(self.copies)

    @property
    def has_delayed(self) -> bool:
        return self.late is not None and len(self.late) > 0

    @cached_property
    def labelled(self) -> Ints:
        return np.flatnonzero(self.column(self.target, np.arange(len(self))).notna())

    def column(self, name: str, positions: Ints) -> pd.Series:
        own = self.spool.column(name, self._in_spool(positions))
        if name != self.target or self.late is None:
            return own
        return _overruled(own, self.late, self._late_rows(positions))

    def take(self, positions: Ints, cells: bool) -> Table:
        """With `cells`, also as they were given, which takes as much memory again."""
        names = list(self.header.frame)
        frame = pd.DataFrame({name: self.column(name, positions) for name in names}, copy=False)
        wanted = [name for name in names if cells and name != self.target]
        given = self.spool.cells(wanted, self._in_spool(positions))
        return replace(self.header, frame=frame, given=given)

    def delayed(self, positions: Ints) -> Mask:
        """Whether each row's label came from the table of labels."""
        return self._late_rows(positions) >= 0

    def digests(self, columns: Iterable[str]) -> Ints:
        """Of the labelled rows."""
        columns = tuple(columns)
        batches = self.spool.batches(name for name in columns if name in self.header.frame)
        return self._of_rows(self.labelled, batches, lambda b: row_digests(b.frame, columns))

    def row_set(self, columns: Iterable[str]) -> RowSet:
        return RowSet.by(self.digests, columns, self.header.frame.columns.drop(self.target))

    def ids(self) -> Iterator[Ints]:
        """The digests of all ids, a batch at a time."""
        for rows, batch in self.spool.batches(self.spellings, cells=True):
            yield np.delete(self._ids_in(batch), within(rows, self.copies))

    def _ids_in(self, batch: Table) -> Ints:
        return row_ids(batch, self.id_columns)

    def _late_rows(self, positions: Ints) -> Ints:
        if self.late is None:
            return np.full(len(positions), -1)
        batches = self.spool.batches(self.spellings, cells=True)
        return self.late.index.get_indexer(self._of_rows(positions, batches, self._ids_in))

    def _of_rows(
        self, positions: Ints, batches: Iterable[tuple[range, Table]], of: Callable[[Table], Ints]
    ) -> Ints:
        wanted = self._in_spool(positions)
        chosen = ((batch, within(rows, wanted)) for rows, batch in batches)
        found = (of(batch)[rows] for batch, rows in chosen if len(rows))
        return np.concatenate([np.empty(0, np.uint64), *found])

    def _in_spool(self, positions: Ints) -> Ints:
        kept_before = self.copies - np.arange(len(self.copies))
        return positions + np.searchsorted(kept_before, positions, side="right")


def merge_tables(
    archive: Archive | None,
    batch: Table | None,
    labels: Table | None,
    scratch: IO[bytes],
    target: str,
    id_columns: tuple[str, ...] = (),
    named: Collection[str] = (),
) -> MergedTable:
    """Only columns that both tables have, or that are `named`: a model must suit the next batch."""
    spool, counters = Spool(scratch), set[str]()
    parts: list[Table] = []
    filled: list[dict[str, ColumnFormat]] = []
    if archive:
        spool, parts, filled = archive.rows, [archive.header], [archive.formats]
        counters |= archive.outline.identifiers
    if batch is not None:
        parts, filled = [*parts, batch], [*filled, filled_formats(batch)]
        counters |= identifier_columns(batch)
    shared = [
        name
        for name in parts[0].frame
        if name != target and all(name in part.frame and name not in part.faults for part in parts)
    ]
    shared = [name for name in shared if len({kind.type for kind in _formats(filled, name)}) <= 1]
    others = [name for name in named if name not in (*shared, target) and _formats(filled, name)]
    counters = {name for name in shared if name in counters and parts[0].frame[name].dtype == float}
    for table in parts if labels is None else [*parts, labels]:
        table.require([target] * (target in table.frame))

    copies, start = np.empty(0, dtype=int), len(spool)
    if batch is not None:
        telling = [name for name in shared if name not in counters or name in id_columns]
        if start:
            batch, copies = _with_archived_labels(batch, spool, telling, target)
        spool = spool.followed_by(batch)
    of_target = filled if labels is None else [*filled, filled_formats(labels)]
    formats = {
        name: next(iter(_formats(of_target if name == target else filled, name)), None)
        or parts[0].schema.columns.get(name, ColumnFormat("number"))
        for name in (*shared, *others, target)
    }
    schema, source = replace(parts[0].schema, columns=formats), " + ".join(p.source for p in parts)
    header = Table(pd.DataFrame(columns=list(formats)), schema, parts[0].name, source)
    merged = MergedTable(
        header, target, tuple(sorted(counters)), start - len(copies), spool, copies
    )
    if not id_columns:
        return merged
    spellings = tuple({name for part in parts for name in part.find_ids(id_columns)})
    return _joined_by_id(replace(merged, id_columns=id_columns, spellings=spellings), labels)


def with_own_levels(table: Table) -> Table:
    """As if these rows had been read alone: the levels are those present, the commonest first."""
    frame, formats = table.frame.copy(deep=False), dict(table.schema.columns)
    for name, form in formats.items():
        if form.type == "category" and isinstance(frame[name].dtype, pd.CategoricalDtype):
            counts = frame[name].value_counts()
            levels = counts.index[counts > 0].astype("str")
            frame[name] = frame[name].cat.set_categories(levels)
            formats[name] = replace(form, levels=tuple(levels))
    return replace(table, frame=frame, schema=replace(table.schema, columns=formats))


def _formats(tables: Sequence[Mapping[str, ColumnFormat]], name: str) -> list[ColumnFormat]:
    return [formats[name] for formats in tables if name in formats]


def _overruled(own: pd.Series, others: pd.Series, rows: Ints) -> pd.Series:
    """Each of `own`, unless `rows` names one of the `others` in its place."""
    every = stacked([own, others]).array
    return pd.Series(every.take(np.where(rows >= 0, len(own) + rows, np.arange(len(own)))))


def _with_archived_labels(
    batch: Table, archive: Spool, columns: list[str], target: str
) -> tuple[Table, Ints]:
    """The batch with any labels that only its copies in the archive have, and where those are."""
    earlier = (row_digests(each.frame, columns) for _, each in archive.batches(columns))
    found = copies_in(earlier, row_digests(batch.frame, columns))
    copies = np.unique(found[found >= 0])
    if not len(copies):
        return batch, copies
    own = batch.frame.get(target, pd.Series(np.nan, batch.frame.index))
    rows = np.where(own.isna() & (found >= 0), np.searchsorted(copies, found), -1)
    frame = batch.frame.assign(**{target: _overruled(own, archive.column(target, copies), rows)})
    formats = {target: ColumnFormat("number")} | batch.schema.columns
    return replace(batch, frame=frame, schema=replace(batch.schema, columns=formats)), copies


def _joined_by_id(merged: MergedTable, labels: Table | None) -> MergedTable:
    key, target = merged.id_columns, merged.target
    given, named = Labels(np.empty(0, np.uint64), np.empty(0)), np.empty(0, np.uint64)
    if labels is not None:
        if target not in labels.frame:
            raise InputError(f"{labels.name} has no column {target!r}, so it holds no labels.")
        rows = np.flatnonzero(labels.frame[target].notna())
        codes, values = pd.factorize(labels.frame[target].take(rows))
        given = keyed_labels(labels, key, rows, codes)
        named = np.setdiff1d(row_ids(labels, key)[rows], np.uint64(NO_ID))

    # How many rows have each of the ids that the labels name.
    index, counts, counter = pd.Index(named), np.zeros(len(named), dtype=int), DistinctCounter()
    for ids in merged.ids():
        counter.add(ids[ids != NO_ID])
        found = index.get_indexer(ids)
        np.add.at(counts, found[found >= 0], 1)
    merged = replace(merged, keyed=counter.rows - counter.single <= MAX_UNCLEAR * len(merged))
    if labels is None:
        return merged
    if (shared := counts[counts > 1].sum()) > MAX_UNCLEAR * counts.sum():
        raise InputError(
            f"{shared:,} rows share their {key_name(key)} with another row, so a label could "
            f"belong to either. Give id a column that names one row for good. {COMPOSITE_KEY}"
        )
    codes = given.of(named)
    clear = (counts == 1) & ~np.isnan(codes)
    late = pd.Series(values.take(codes[clear].astype(int)), named[clear])
    return replace(merged, late=late, unclear=int(counts.sum() - clear.sum()))
