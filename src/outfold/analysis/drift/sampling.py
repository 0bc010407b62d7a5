"""Uniform samples of a table of any length, by bottom-k (reservoir) sampling in one pass."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.stacking import filled_columns, stacked_column
from outfold.data.structure.groups import is_label
from outfold.data.table import Table
from outfold.data.uninformative_columns import is_key_name, is_row_counter

# The mix of a few stores can drift. That of thousands of customers always does.
_MAX_KEYS_TO_COMPARE = 50
_FIRST_ROWS = 5_000  # only consecutive rows show a row counter, so a sample cannot


@dataclass(frozen=True)
class Sample:
    """A table that may have been too long to keep. Its length and fingerprint are the whole's."""

    # Every row, or a uniform sample in order, with the faults of all rows.
    table: Table
    rows: int
    fingerprint: str
    identifiers: set[str]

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


def sample_size(columns: int) -> int:
    """With this many rows a side, chance is far smaller than any shift that matters."""
    return int(np.clip(2_000_000 // max(columns, 1), 4_000, 50_000))


def halves(units: Ints, seed: int) -> Ints:
    """True for the rows of every other unit, taken in a random order."""
    _, numbers = np.unique(units, return_inverse=True)
    order = np.random.default_rng(seed).permutation(numbers.max(initial=-1) + 1)
    return order[numbers] % 2 == 1


def identifier_columns(table: Table) -> set[str]:
    """Those that name or count the rows, or that are keys of something there is much of."""
    # A fraction in the first row rules out most columns of a wide table at once.
    first = table.frame[:1].select_dtypes(np.float64)
    fractional = set(first.columns[(first % 1 > 0).any().to_numpy(dtype=bool)])
    columns = ((name, table.frame[name]) for name in table.frame if name not in fractional)
    return {
        name
        for name, column in columns
        if table.schema.columns[name].type == "identifier"
        or is_row_counter(name, column)
        or (is_key_name(name) and column.nunique() > _MAX_KEYS_TO_COMPARE and is_label(column))
    }


def sample_batches(batches: Iterable[Table], seed: int) -> Sample:
    """Every row draws a random key, and those with the lowest keys are kept."""
    generator, digest = np.random.default_rng(seed), hashlib.sha256()
    pieces: list[tuple[pd.DataFrame, Floats]] = []
    formats: dict[str, ColumnFormat] = {}
    faults: dict[str, str] = {}
    rows, cutoff = 0, 1.0
    for table in batches:
        most = sample_size(table.frame.shape[1])
        if not rows:
            start = replace(table, frame=table.frame[:_FIRST_ROWS].copy(), given={})
        rows += len(table)
        digest.update(table.fingerprint.encode())
        faults = dict(table.faults) | faults
        formats = {n: table.schema.columns[n] for n in filled_columns(table.frame)} | formats
        keys = generator.random(len(table))
        every = np.concatenate([keys, *(kept for _, kept in pieces)])
        if len(every) > most:
            cutoff = min(cutoff, np.partition(every, most - 1)[most - 1])
        if len(every) - len(keys) > 1.5 * most:
            pieces = [_below(cutoff, *piece) for piece in pieces]
        pieces.append(_below(cutoff, table.frame, keys))
    frames = [_below(cutoff, *piece)[0] for piece in pieces]
    names = dict.fromkeys(name for frame in frames for name in frame)
    schema = Schema(start.schema.columns | formats, start.schema.missing)
    frame = frames[0].reset_index(drop=True)
    if len(frames) > 1:
        frame = pd.DataFrame({name: stacked_column(frames, name) for name in names})
    # A table that fits one batch keeps the digest that it has everywhere else.
    fingerprint = table.fingerprint if len(frames) == 1 else digest.hexdigest()[:32]
    sample = Table(frame, schema, start.name, start.source, faults=faults)
    return Sample(sample, rows, fingerprint, identifier_columns(start))


def _below(cutoff: float, frame: pd.DataFrame, keys: Floats) -> tuple[pd.DataFrame, Floats]:
    kept = keys <= cutoff
    if kept.all():
        return frame, keys
    frame = frame[kept]
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame, keys[kept]
