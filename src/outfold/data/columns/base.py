"""What the parser of each column type is told, and what it gives back."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from outfold.core.arrays import Ints
from outfold.core.settings.data import ColumnType
from outfold.data.columns.cells import cell_in_row
from outfold.data.notes import MAX_EXAMPLES, MAX_ROWS, Note
from outfold.data.schema import ColumnFormat

# What is counted in a column, each with a detail such as a decimal mark or a date order, or "".
Observation: TypeAlias = Literal[
    # Every cell; those that are not blank; those that do not fit the column's type.
    "rows",
    "filled",
    "unreadable",
    # Batches with a value, and cells with a missing-value word that training did not have.
    "valued",
    "new_missing",
    # Cells that can only have this decimal mark, and cells that cannot have this date order.
    "shows",
    "against",
    # Ambiguous cells that were read as this, and those that wait for the rest of the file.
    "assumed",
    "open",
    # Bare numbers among percentages, or the reverse: on either scale, and on only one.
    "either_scale",
    "one_scale",
    # Cells with this unit, which training did not have.
    "unit",
    # Cells that nothing in the file can settle. The detail is the reason and the remedy.
    "refused",
]
Key: TypeAlias = tuple[Observation, str]


@dataclass
class Evidence:
    """Counts of what a column's cells show. They add up over the batches of a file."""

    counts: Counter[Key] = field(default_factory=Counter)
    # The first such cell, and its position.
    examples: dict[Key, tuple[str, int]] = field(default_factory=dict)

    def add(self, later: "Evidence", rows_before: int) -> None:
        self.counts.update(later.counts)
        for key, (text, position) in later.examples.items():
            self.examples.setdefault(key, (text, position + rows_before))

    def count(self, observation: Observation, detail: str = "") -> int:
        return self.counts[observation, detail]

    def details(self, observation: Observation) -> list[str]:
        return [detail for each, detail in +self.counts if each == observation]

    def first(self, observation: Observation, detail: str = "") -> str:
        return cell_in_row(*self.examples[observation, detail])


@dataclass(frozen=True)
class Resolution:
    """What the evidence of a whole file decides about a column."""

    # The decimal mark or date order by which to read the open cells.
    spelling: str | None = None
    # Why the column cannot be used, as the end of a sentence that starts with its name.
    fault: str | None = None


@dataclass(frozen=True)
class ParseOptions:
    """What the settings and the rest of the table say about how values are written."""

    missing: tuple[str, ...] = ()
    # Set by the user.
    decimal: str | None = None
    date_order: str | None = None
    time_zone: str | None = None
    percentages: str | None = None
    # The character between cells, or "" where the source is not delimited text.
    separator: str = ""
    # For a column that is guessed: the decimal mark that the other columns show, and whether
    # 1.234 could mean over a thousand here.
    table_mark: str | None = None
    points_in_doubt: bool = False
    # The column's format from training, and its type unless that is to be guessed.
    known: ColumnFormat | None = None
    kind: ColumnType | None = None
    # For a column that is known: the decimal mark or date order that the whole file shows.
    settled: str | None = None

    @property
    def guessing(self) -> bool:
        return self.kind is None


@dataclass(frozen=True)
class ParsedColumn:
    """A value for each row, and masks over the distinct cells or, on a fast path, the rows."""

    values: Any
    format: ColumnFormat
    # A mask for each code of a note, and for each kind of evidence.
    notes: dict[str, Ints] = field(default_factory=dict)
    evidence: dict[Key, Ints] = field(default_factory=dict)
    # Why a guess could not be made, as the end of a sentence that starts with the column's name.
    fault: str | None = None


@dataclass
class TypedColumn:
    """A parsed column whose masks have been counted."""

    name: str
    values: Any
    format: ColumnFormat
    fault: str | None
    notes: list[Note] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)

    def note(self, code: str, rows: Ints, cells: Iterable[str] = ()) -> None:
        """Count these rows in a note. Its examples are the given cells, or else their numbers."""
        if len(first := rows[:MAX_ROWS]):
            cells = cells or [f"{value:.15g}" for value in self.values[first]]
            examples = tuple(dict.fromkeys(cells))[:MAX_EXAMPLES]
            numbers = tuple((first + 1).tolist())
            self.notes.append(Note(code, len(rows), self.name, examples, numbers))
