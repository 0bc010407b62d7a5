"""A table that has been read and typed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.core.errors import InputError, listing, suggestion
from outfold.core.findings import Finding
from outfold.data.names import find_column
from outfold.data.notes import Note, findings_of
from outfold.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    schema: Schema
    name: str
    # Where it came from. It never holds a secret.
    source: str
    notes: tuple[Note, ...] = ()
    # Columns that could not be read as a stored schema says, each with the reason.
    faults: Mapping[str, str] = field(default_factory=dict)
    # The cells as given. A large training table lets go of them, to halve its memory.
    given: Mapping[str, pa.ChunkedArray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def findings(self) -> tuple[Finding, ...]:
        broken = (Finding("wrong_type", "warned", why, (key,)) for key, why in self.faults.items())
        return (*broken, *findings_of(self.notes))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names, types and values, whatever format they came in.

        Features from related tables are left out, since those tables have their own.
        """
        derived = self.schema.derived
        types = {name: kind for name, kind in self.schema.types.items() if name not in derived}
        digest = hashlib.sha256(json.dumps([len(self), types]).encode())
        for column in (column for name, column in self.frame.items() if name not in derived):
            if isinstance(column.dtype, pd.CategoricalDtype):
                digest.update(json.dumps(column.cat.categories.tolist()).encode())
                values = column.cat.codes.to_numpy()
            elif isinstance(column.dtype, pd.StringDtype):
                values = pd.util.hash_array(column.to_numpy(na_value=""), categorize=False)
            else:
                values = column.to_numpy()
            digest.update(np.ascontiguousarray(values).view(np.uint8).data)
        return digest.hexdigest()[:32]

    @property
    def _names(self) -> dict[str, object]:
        return {**self.schema.columns, **self.given}

    def find(self, name: str, setting: str) -> str:
        """The column that a setting means, forgiving case and spacing."""
        return find_column(name, self._names, setting)

    def find_ids(self, names: Iterable[str]) -> tuple[str, ...]:
        """The columns that `id` names. Several are a composite key, as a customer and a month."""
        return tuple(dict.fromkeys(self.find(name, "--id") for name in names))

    def require(self, names: Iterable[str]) -> None:
        """Refuse the table unless these columns are there and hold what they should."""
        names = list(names)
        if absent := [name for name in names if name not in self.schema.columns]:
            needed = set(names)
            spare = [name for name in self._names if name not in needed]
            hint = suggestion(absent[0], spare) if spare else ""
            raise InputError(
                f"{self.name} has no column {listing(absent)}, which the model needs. "
                + (hint if hint.startswith("Did") else "Add or rename it.")
            )
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])

    def raw(self, column: str) -> pd.Series:
        """A column's cells as they were given, to pass through to an output."""
        column = self.find(column, "--id")
        if column not in self.given:
            return self.frame[column]
        cells = self.given[column]
        # NumPy's integers cannot be missing, and floats would round the long ones.
        exact = pd.ArrowDtype if pa.types.is_integer(cells.type) and cells.null_count else None
        return cells.to_pandas(types_mapper=exact).rename(column)
