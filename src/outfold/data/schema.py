"""What was decided about each column, so that later data is read in the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from outfold.core.settings.data import ColumnType
from outfold.core.storage import storable


@storable("spelling")
@dataclass(frozen=True)
class Spelling:
    """How the training file wrote a column, which tells whether a later file is written alike."""

    # The character between cells, or "" where the source was not delimited text.
    separator: str = ""
    # Whether the mark that was not the decimal mark set off thousands.
    grouped: bool = False
    # The layouts of dates that do not tell their own order, such as "/4" for 31/01/2024.
    layouts: tuple[str, ...] = ()


@storable("column_format")
@dataclass(frozen=True)
class ColumnFormat:
    """What a column means. A stored schema may lack any field from `spelling` on."""

    type: ColumnType
    # How the training file wrote 1,234 and 03/04/2026, or None where it never had to say. These
    # hold only for a file of the same `spelling`.
    decimal: str | None = None
    date_order: str | None = None
    # The currency, percent sign or unit that was written beside the numbers.
    unit: str = ""
    # A category's levels, the commonest first, or a boolean's spellings of false and true.
    levels: tuple[str, ...] = ()
    # Words that stood for a missing value in this column.
    gaps: tuple[str, ...] = ()
    # "bool", "int" or "float" where the levels were not given as text.
    given_as: str | None = None
    # Whether the numbers were percentages, and mostly over 1%.
    whole_percents: bool = False
    spelling: Spelling | None = field(default=None, compare=False)
    # Roughly how large the numbers get, to one digit.
    size: float | None = field(default=None, compare=False)
    # Numbers such as -999 that look like missing-value codes, though nobody named them as such.
    codes: tuple[float, ...] = ()
    # Whether numbers without a percent sign are "fractions" or "points", if that is known.
    percentages: str | None = None
    # Whether the values are dates alone, times on a local clock, or instants in UTC, if known.
    clock: Literal["dates", "local", "utc"] | None = None
    # The zone of times that are written without one, if that is known.
    zone: str | None = None
    # The first and last year, which give a two-digit year its century.
    years: tuple[int, int] | None = None
    # Days such as 1900-01-01 that are usually placeholders, but are real dates in this column.
    real_days: tuple[str, ...] = ()
    # The related table that the column is computed from. Such a column is in no file.
    related: str = ""


@storable("schema")
@dataclass(frozen=True)
class Schema:
    columns: dict[str, ColumnFormat]
    # The user's own spellings of a missing value.
    missing: tuple[str, ...] = ()

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        return {name: column.type for name, column in self.columns.items()}

    @cached_property
    def derived(self) -> dict[str, str]:
        """By the name of each column that is computed from a related table, that table's name."""
        return {name: column.related for name, column in self.columns.items() if column.related}

    def select(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def to_json(self) -> dict[str, dict[str, Any]]:
        """An outline for people and manifests. It counts the levels rather than listing them."""
        return {name: _outline(column) for name, column in self.columns.items()}


def _outline(column: ColumnFormat) -> dict[str, Any]:
    entries = {key: getattr(column, key) for key in ("type", "decimal", "date_order", "unit")}
    entries["levels"] = len(column.levels)
    return {key: value for key, value in entries.items() if value}
