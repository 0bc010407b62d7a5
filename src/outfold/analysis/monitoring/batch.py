"""A batch as it is judged: whole if it is short, and otherwise a sample taken as it streams by."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.analysis.drift.tables import identifier_columns
from outfold.analysis.monitoring.row_digests import row_digests, take_rows
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.table import Table
from outfold.serving.model import Model

# Starts the name of a column that carries identifiers, as they were given, through sampling.
_CARRIED = "\0"


@dataclass(frozen=True)
class Batch:
    # Every row, or a uniform sample with the faults of all rows.
    table: Table
    rows: int
    fingerprint: str
    # A digest of the columns that the model reads, so the same with or without labels.
    key: str
    identifiers: frozenset[str]

    @classmethod
    def whole(cls, model: Model, table: Table) -> Self:
        key = hashlib.sha256(row_digests(table.frame, model.columns).data).hexdigest()[:32]
        return cls(table, len(table), table.fingerprint, key, frozenset(identifier_columns(table)))

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def schema(self) -> Schema:
        return self.table.schema

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    def __len__(self) -> int:
        return self.rows


class StreamSummary:
    """What a sample cannot tell, gathered from every piece on its way to the sampler."""

    def __init__(self, model: Model, id_column: str | None) -> None:
        self._columns, self._named = model.columns, id_column
        self._key, self._fingerprint = hashlib.sha256(), hashlib.sha256()
        self._identifiers: frozenset[str] = frozenset()
        self._rows = 0

    def passing(self, pieces: Iterable[Table]) -> Iterator[Table]:
        for piece in pieces:
            if not self._rows:
                # Only consecutive rows show a row counter.
                self._identifiers = frozenset(identifier_columns(piece))
                names = [piece.find(self._named, "--id")] if self._named else self._identifiers
            self._rows += len(piece)
            self._key.update(row_digests(piece.frame, self._columns).data)
            self._fingerprint.update(piece.fingerprint.encode())
            ids = {_CARRIED + n: piece.raw(n).astype("str") for n in names if n in piece.frame}
            formats = piece.schema.columns | dict.fromkeys(ids, ColumnFormat("identifier"))
            schema = replace(piece.schema, columns=formats)
            yield replace(piece, frame=piece.frame.assign(**ids), schema=schema)

    def batch(self, sample: Table) -> Batch:
        """A sample for the contract holds each column's extremes, which would pass for drift."""
        ordered = [
            column
            for _, column in sample.frame.items()
            if len(sample) < self._rows and column.dtype.kind in "fM" and column.count()
        ]
        ends = [at for column in ordered for at in (column.argmin(), column.argmax())]
        table = take_rows(sample, np.setdiff1d(np.arange(len(sample)), ends))
        digests = (each.hexdigest()[:32] for each in (self._fingerprint, self._key))
        return Batch(table, self._rows, next(digests), next(digests), self._identifiers)


def unpacked(sample: Table) -> Table:
    """With the identifiers that a `StreamSummary` added back in their place, as the cells given."""
    carried = [name for name in sample.frame if name.startswith(_CARRIED)]
    given = {name[1:]: pa.table(sample.frame[[name]])[name] for name in carried}
    frame = sample.frame.drop(columns=carried)
    return replace(sample, frame=frame, schema=sample.schema.select(frame.columns), given=given)
