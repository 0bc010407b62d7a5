"""A profile of each column. A long table is streamed through a reservoir sample."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.settings.data import ColumnType
from outfold.data.notes import add_up
from outfold.data.table import Table
from outfold.data.uninformative_columns import is_row_counter

# A sample of this many rows, or cells, answers everything but the counts and the extremes.
SAMPLE_ROWS = 200_000
_SAMPLE_CELLS = 5_000_000
# A rarer level says nothing of the column, and may name someone.
_MIN_SHARE = 0.005


@dataclass(frozen=True)
class ColumnProfile:
    type: ColumnType
    missing: int
    # Counted in the sample.
    distinct: int
    # The least, the median and the greatest, for numbers and dates.
    spread: tuple[object, object, object] | None
    # The commonest levels, each with its share.
    common: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Profile:
    # The table itself if it is short. If not, random rows and those with an extreme value, along
    # with the notes and faults of all rows.
    sample: Table
    # The number of each row of the sample, counted from 1.
    numbers: Ints
    rows: int
    columns: dict[str, ColumnProfile]

    def renumbered(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Findings about the sample, with the row numbers of the whole table."""
        sampled = len(self.sample) < self.rows
        note = f" (Found in a sample of {len(self.sample):,} rows.)" if sampled else ""
        return tuple(
            replace(
                each,
                rows=tuple(int(self.numbers[row - 1]) for row in each.rows),
                message=each.message + (note if each.rows else ""),
            )
            for each in findings
        )


def profile_batches(batches: Iterable[Table]) -> Profile:
    random = np.random.default_rng(0)
    kept: Table | None = None
    numbers, keys = np.empty(0, dtype=np.int64), np.empty(0)
    filled, rows = pd.Series(dtype=float), 0
    for batch in batches:
        filled = filled.add(batch.frame.count(), fill_value=0)
        size = max(1000, min(SAMPLE_ROWS, _SAMPLE_CELLS // batch.frame.shape[1]))
        drawn = random.random(len(batch))
        chosen = _chosen(batch.frame, drawn, size)
        part = batch if len(chosen) == len(batch) else _taken(batch, chosen)
        kept = part if kept is None else _joined(kept, part)
        numbers, keys = np.append(numbers, rows + 1 + chosen), np.append(keys, drawn[chosen])
        if rows:
            chosen = _chosen(kept.frame, keys, size)
            kept, numbers, keys = _taken(kept, chosen), numbers[chosen], keys[chosen]
        rows += len(batch)
    assert kept is not None, "reading refuses a table without rows"
    columns = {
        name: _profile(name, kept.frame[name], kind, rows - int(filled[name]))
        for name, kind in kept.schema.types.items()
    }
    return Profile(kept, numbers, rows, columns)


def _chosen(frame: pd.DataFrame, keys: Floats, size: int) -> Ints:
    """The rows with the lowest random keys, and those with a column's minimum or maximum."""
    if len(frame) <= size:
        return np.arange(len(frame))
    ends = [
        position
        for _, column in frame.items()
        if column.dtype.kind in "fM" and column.notna().any()
        for position in (column.argmin(), column.argmax())
    ]
    return np.union1d(np.argpartition(keys, size)[:size], np.array(ends, dtype=np.int64))


def _taken(table: Table, positions: Ints) -> Table:
    return replace(table, frame=table.frame.take(positions).reset_index(drop=True), given={})


def _joined(first: Table, second: Table) -> Table:
    # A column that was empty so far, or absent, gets its type from the later rows.
    formats = first.schema.columns | second.schema.columns
    columns = {}
    for name in formats:
        model = (second if name in second.frame else first).frame[name].iloc[:0]
        parts = [
            each.frame[name]
            if each.schema.types.get(name) == formats[name].type
            else model.reindex(each.frame.index)
            for each in (first, second)
        ]
        if isinstance(model.dtype, pd.CategoricalDtype):
            columns[name] = union_categoricals(parts)
        else:
            columns[name] = pd.concat(parts, ignore_index=True)
    return replace(
        first,
        frame=pd.DataFrame(columns),
        schema=replace(first.schema, columns=formats),
        notes=add_up(first.notes + second.notes),
        faults={**second.faults, **first.faults},
        given={},
    )


def _profile(name: str, column: pd.Series, kind: ColumnType, missing: int) -> ColumnProfile:
    if is_row_counter(name, column):
        kind = "identifier"
    values = column.dropna()
    if values.empty:
        return ColumnProfile(kind, missing, 0, None, ())
    if column.dtype.kind in "fM":
        ordered = np.sort(values.to_numpy())
        distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        spread = (ordered[0], ordered[len(ordered) // 2], ordered[-1])
        return ColumnProfile(kind, missing, distinct, spread, ())
    shares = values.value_counts(normalize=True)
    shares = shares[shares > 0]
    common = tuple(shares[shares >= _MIN_SHARE].iloc[:3].items())
    return ColumnProfile(kind, missing, len(shares), None, common)
