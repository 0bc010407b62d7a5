"""A uniform sample of a table of any length, taken in one pass and in bounded memory."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from outfold.analysis.drift.binning import kind_of
from outfold.analysis.drift.sampling import sample_size
from outfold.core.arrays import Floats
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.table import Table


@dataclass(frozen=True)
class Sampled:
    """A table's name and digest, and some of its rows in their order."""

    name: str
    source: str
    fingerprint: str
    schema: Schema
    frame: pd.DataFrame
    rows: int
    # Columns that could not be read as their type, with the reason.
    faults: dict[str, str]
    # The first rows as they were read, which show a row counter better than a sample does.
    start: Table

    def __len__(self) -> int:
        return self.rows


def sample_batches(batches: Iterable[Table], seed: int) -> Sampled:
    """Every row draws a lot, and those with the lowest lots are kept."""
    generator, digest = np.random.default_rng(seed), hashlib.sha256()
    pieces: list[tuple[pd.DataFrame, Floats]] = []
    formats: dict[str, ColumnFormat] = {}
    faults: dict[str, str] = {}
    rows, bar = 0, 1.0
    for table in batches:
        most = sample_size(table.frame.shape[1])
        if not rows:
            start = Table(
                table.frame[:5000].copy(), table.schema, table.name, table.source, table.notes
            )
        rows += len(table)
        digest.update(table.fingerprint.encode())
        faults = dict(table.faults) | faults
        for name, column in table.frame.items():
            if name not in formats and column.notna().any():
                formats[name] = table.schema.columns[name]
        lots = generator.random(len(table))
        every = np.concatenate([lots, *(kept for _, kept in pieces)])
        if len(every) > most:
            bar = min(bar, np.partition(every, most - 1)[most - 1])
        if len(every) - len(lots) > 1.5 * most:
            pieces = [_below(bar, *piece) for piece in pieces]
        pieces.append(_below(bar, table.frame, lots))
    frames = [_below(bar, *piece)[0] for piece in pieces]
    names = dict.fromkeys(name for frame in frames for name in frame)
    schema = Schema(start.schema.columns | formats, start.schema.missing)
    frame = pd.DataFrame({name: _joined(frames, name) for name in names})
    # A table that fits one batch keeps the digest that it has everywhere else.
    fingerprint = table.fingerprint if len(frames) == 1 else digest.hexdigest()[:32]
    return Sampled(start.name, start.source, fingerprint, schema, frame, rows, faults, start)


def _below(bar: float, frame: pd.DataFrame, lots: Floats) -> tuple[pd.DataFrame, Floats]:
    kept = lots <= bar
    if kept.all():
        return frame, lots
    frame = frame[kept]
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame, lots[kept]


def _joined(frames: list[pd.DataFrame], name: str) -> pd.Series:
    """One column from all pieces. Where it was empty, it may have been given another type."""
    parts = [frame[name] if name in frame else pd.Series(np.nan, frame.index) for frame in frames]
    model = next((part for part in parts if part.notna().any()), parts[0])[:0]
    parts = [part if part.notna().any() else model.reindex(range(len(part))) for part in parts]
    if kind_of(model) == "category":
        return pd.Series(union_categoricals(parts))
    return pd.concat(parts, ignore_index=True)
