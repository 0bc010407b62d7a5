"""A life cycle's archive. Its rows wait on disk, so that memory does not grow with it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.drift.sampling import Sample, sample_batches
from outfold.analysis.monitoring.labels import NO_ID, repeated, row_ids
from outfold.analysis.monitoring.row_digests import cell_digests
from outfold.core.arrays import Ints
from outfold.data.schema import ColumnFormat
from outfold.data.spool import Spool
from outfold.data.stacking import filled_columns
from outfold.data.table import Table


@dataclass(frozen=True)
class Archive:
    rows: Spool
    # What is known of the whole, with a table that has the columns and their faults but no rows.
    outline: Sample
    # Of the columns that hold a value.
    formats: dict[str, ColumnFormat]
    # Of the cells as they were given, in whatever order the rows come.
    digest: str

    @property
    def header(self) -> Table:
        return self.outline.table

    def labels_of(self, ids: Ints, columns: Sequence[str], target: str) -> Table:
        """The ids and labels of the rows that have one of these ids, and only one label."""
        key, ids = self.header.find_ids(columns), ids[ids != NO_ID]
        found = []
        for rows, batch in self.rows.batches(key, cells=True):
            own = row_ids(batch, key)
            wanted = np.flatnonzero(pd.Index(own).isin(ids))
            found.append(pd.DataFrame({"row": rows.start + wanted, "id": own[wanted]}))
        pairs = pd.concat(found, ignore_index=True)
        pairs = pairs.assign(label=self.rows.column(target, pairs["row"].to_numpy())).dropna()
        given = pairs.drop_duplicates(["id", "label"])["id"].to_numpy()
        positions = pairs["row"][~pairs["id"].isin(given[repeated(given)])].to_numpy()

        names = [name for name in (*key, target) if name in self.header.frame]
        frame = pd.DataFrame({name: self.rows.column(name, positions) for name in names})
        schema, cells = self.header.schema.select(names), self.rows.cells(names, positions)
        return replace(self.header, frame=frame, schema=schema, given=cells)


def keep_archive(batches: Iterable[Table], spool: Spool) -> Archive:
    formats: dict[str, ColumnFormat] = {}
    total = 0

    def kept() -> Iterator[Table]:
        nonlocal spool, formats, total
        for batch in batches:
            spool, formats = spool.followed_by(batch), filled_formats(batch) | formats
            # Hashed again, or the sum would not notice two rows that swap a cell.
            total += int(pd.util.hash_array(cell_digests(batch)).sum())
            yield batch

    sample = sample_batches(kept(), seed=0)
    header = replace(sample.table, frame=sample.frame[:0].copy())
    digest = hashlib.sha256(repr((sorted(header.frame), total % 2**64)).encode()).hexdigest()
    return Archive(spool, replace(sample, table=header), formats, digest)


def filled_formats(table: Table) -> dict[str, ColumnFormat]:
    return {name: table.schema.columns[name] for name in filled_columns(table.frame)}
