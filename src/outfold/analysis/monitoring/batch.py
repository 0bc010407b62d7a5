"""A batch to monitor: whole if it is short, and otherwise a sample taken as it streams by."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa

from outfold.analysis.drift.sampling import Sample, identifier_columns
from outfold.analysis.monitoring.row_digests import row_digests, take_rows
from outfold.analysis.validation.profile import Profile, profile_batches
from outfold.core.findings import Finding
from outfold.data.schema import ColumnFormat
from outfold.data.table import Table

# Starts the name of a column that carries identifiers, as they were given, through sampling.
_CARRIED = "\0"


@dataclass(frozen=True)
class Batch(Sample):
    # A digest of the columns that the model reads, so the same with or without labels.
    key: str
    # The rows that stand for a streamed batch before the contract.
    profile: Profile | None = None
    # What was found in joining it to the model's related tables.
    related: tuple[Finding, ...] = ()

    @classmethod
    def whole(cls, table: Table, columns: Iterable[str]) -> Self:
        key = hashlib.sha256(row_digests(table.frame, columns).data).hexdigest()[:32]
        return cls(table, len(table), table.fingerprint, identifier_columns(table), key)


def sample_stream(pieces: Iterator[Table], columns: Iterable[str], ids: Iterable[str]) -> Batch:
    """The digests cover every row, and the sample keeps its identifiers as they were given."""
    first, key, fingerprint, sizes = next(pieces), hashlib.sha256(), hashlib.sha256(), []
    identifiers = identifier_columns(first)
    names = first.find_ids(ids) or identifiers

    def digested(piece: Table) -> Table:
        sizes.append(len(piece))
        key.update(row_digests(piece.frame, columns).data)
        fingerprint.update(piece.fingerprint.encode())
        cells = {_CARRIED + n: piece.raw(n).astype("str") for n in names if n in piece.frame}
        formats = piece.schema.columns | dict.fromkeys(cells, ColumnFormat("identifier"))
        schema = replace(piece.schema, columns=formats)
        return replace(piece, frame=piece.frame.assign(**cells), schema=schema)

    profile = profile_batches(map(digested, chain([first], pieces)))
    sample, rows = profile.sample, sum(sizes)
    carried = [name for name in sample.frame if name.startswith(_CARRIED)]
    given = {name[1:]: pa.table(sample.frame[[name]])[name] for name in carried}
    frame = sample.frame.drop(columns=carried)
    sample = replace(sample, frame=frame, schema=sample.schema.select(frame.columns), given=given)

    # A sample for the contract holds each column's extremes, which would pass for drift.
    ordered = [c for _, c in frame.items() if len(c) < rows and c.dtype.kind in "fM" and c.count()]
    ends = [at for column in ordered for at in (column.argmin(), column.argmax())]
    table = take_rows(sample, np.setdiff1d(np.arange(len(sample)), ends))
    digests = fingerprint.hexdigest()[:32], key.hexdigest()[:32]
    return Batch(table, rows, digests[0], identifiers, digests[1], replace(profile, sample=sample))
