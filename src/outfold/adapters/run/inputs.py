"""Tables that stay in this process while a flow, which takes only text, refers to them by name."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import pandas as pd

from outfold.core.process import setting
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_table
from outfold.data.schema import Schema
from outfold.data.table import Table


@dataclass(frozen=True)
class InMemoryInputs:
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    # Read before any server started, to refuse bad input quickly.
    tables: dict[str, Table] = field(default_factory=dict)


_held: ContextVar[InMemoryInputs | None] = ContextVar("held", default=None)


def holding(held: InMemoryInputs) -> AbstractContextManager[None]:
    """A subflow can still name the frames of the flow that starts it."""
    outer = _held.get() or InMemoryInputs()
    return setting(_held, replace(held, frames=outer.frames | held.frames))


def resolve(source: str) -> str | pd.DataFrame:
    return (_held.get() or InMemoryInputs()).frames.get(source, source)


def read_source(source: str, settings: ReadSettings, schema: Schema | None = None) -> Table:
    tables = (_held.get() or InMemoryInputs()).tables
    if schema is None and source in tables:
        return tables.pop(source)
    return read_table(resolve(source), settings, schema)
