"""The archive, the batch and delayed labels as one table, in which no row comes twice."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.analysis.drift.sampling import identifier_columns, stacked_column
from outfold.analysis.monitoring.labels import (
    MAX_UNCLEAR,
    NO_ID,
    id_digests,
    keyed_labels,
    repeated,
)
from outfold.analysis.monitoring.row_digests import Mask, copies_in, row_digests
from outfold.core.arrays import Ints
from outfold.core.errors import InputError
from outfold.data.schema import ColumnFormat
from outfold.data.table import Table


@dataclass(frozen=True)
class MergedTable:
    # The archive's rows and then the batch's, with every label that is known.
    table: Table
    in_batch: Mask
    # Rows whose label came from the table of labels.
    delayed: Mask
    # Columns that number the rows of a file. Once files are joined, they no longer look it.
    counters: tuple[str, ...]
    # Whether the id column names a single row nearly throughout.
    keyed: bool
    # Rows left without their delayed label, because they share an id or were given two labels.
    unclear: int


def merge_tables(
    archive: Table | None,
    batch: Table | None,
    labels: Table | None,
    target: str,
    id_column: str | None = None,
    named: Collection[str] = (),
) -> MergedTable:
    """Only columns that both tables have, or that are `named`: a model must suit the next batch."""
    parts = [part for part in (archive, batch) if part is not None]
    shared = [
        name
        for name in parts[0].frame
        if name != target and all(name in part.frame and name not in part.faults for part in parts)
    ]
    shared = [name for name in shared if len({kind.type for kind in _formats(parts, name)}) <= 1]
    others = [name for name in named if name not in (*shared, target) and _formats(parts, name)]
    counters = {name for part in parts for name in identifier_columns(part)}
    counters = {name for name in shared if name in counters and parts[0].frame[name].dtype == float}
    frames = [part.frame for part in parts]
    frame = pd.DataFrame({n: stacked_column(frames, n) for n in (*shared, *others)}, copy=False)

    start = 0 if archive is None else len(archive)
    telling = [name for name in shared if name not in counters or name == id_column]
    digests = row_digests(frame, telling)
    copies = copies_in(digests[:start], digests[start:]) if 0 < start < len(frame) else None
    kept = np.arange(len(frame)) if copies is None else np.setdiff1d(np.arange(len(frame)), copies)

    # Each row's label is a position among the labels of all three tables, set end to end.
    sources = parts if labels is None else [*parts, labels]
    for source in sources:
        source.require([target] * (target in source.frame))
    every = stacked_column([source.frame for source in sources], target)
    origin = np.arange(len(frame))
    if copies is not None:
        lacking = every.isna().to_numpy()[start : len(frame)] & (copies >= 0)
        origin[start:][lacking] = copies[lacking]
    origin, keyed, unclear = origin[kept], False, 0
    if id_column is not None:
        ids = np.concatenate([id_digests(part.raw(id_column)) for part in parts])[kept]
        keyed = bool(repeated(ids).mean() <= MAX_UNCLEAR)
        if labels is not None:
            found, unclear = _label_rows(labels, id_column, target, ids)
            origin = np.where(found >= 0, len(frame) + found, origin)

    delayed = origin >= len(frame)
    frame = frame.take(kept).reset_index(drop=True).assign(**{target: every.array.take(origin)})
    formats = {
        name: next(iter(_formats(sources if name == target else parts, name)), None)
        or parts[0].schema.columns.get(name, ColumnFormat("number"))
        for name in frame
    }
    schema = replace(parts[0].schema, columns=formats)
    given = {name: cells.take(kept) for name, cells in _cells(parts).items() if name != target}
    table = Table(frame, schema, parts[0].name, " + ".join(p.source for p in parts), given=given)
    return MergedTable(table, kept >= start, delayed, tuple(sorted(counters)), keyed, unclear)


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


def _cells(parts: Sequence[Table]) -> dict[str, pa.ChunkedArray]:
    """For a user's own expectations: the cells as given, where every part has them in one type."""
    return {
        name: pa.chunked_array([c for part in parts for c in part.given[name].chunks], cells.type)
        for name, cells in parts[0].given.items()
        if all(name in part.given and part.given[name].type == cells.type for part in parts)
    }


def _formats(tables: Sequence[Table], name: str) -> list[ColumnFormat]:
    """A column that is blank throughout has no type to speak of."""
    return [t.schema.columns[name] for t in tables if name in t.frame and t.frame[name].count()]


def _label_rows(labels: Table, column: str, target: str, ids: Ints) -> tuple[Ints, int]:
    """For each id, the row of the labels that gives its value, or -1; and how many are unclear."""
    if target not in labels.frame:
        raise InputError(f"{labels.name} has no column {target!r}, so it holds no labels.")
    rows = np.flatnonzero(labels.frame[target].notna())
    codes, cells = pd.factorize(labels.frame[target].take(rows))[0], labels.raw(column).take(rows)
    given = keyed_labels(cells, codes).of(ids)
    named = pd.Index(ids).isin(id_digests(cells)) & (ids != NO_ID)
    shared = named & repeated(ids)
    if shared.sum() > MAX_UNCLEAR * named.sum():
        raise InputError(
            f"{shared.sum():,} rows share their {column!r} with another row, so a label could "
            "belong to either. Give id a column that names one row for good."
        )
    given[shared] = np.nan
    first_with = rows[np.unique(codes, return_index=True)[1]]
    found = np.append(first_with, -1)[np.nan_to_num(given, nan=-1).astype(int)]
    return found, int(np.sum(named & (found < 0)))
