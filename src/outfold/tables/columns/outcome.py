"""What the reader of each type is told, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from outfold.arrays import Ints
from outfold.tables.notes import MOST_EXAMPLES, MOST_ROWS, Note
from outfold.tables.schema import ColumnFormat


@dataclass(frozen=True)
class Style:
    """What the settings and the rest of the table say about how values are written."""

    missing: tuple[str, ...] = ()
    # Set by the user.
    decimal: str | None = None
    date_order: str | None = None
    # The decimal mark that the other columns show, and whether it is new since training.
    table_mark: str | None = None
    mark_changed: bool = False
    # Whether 1.234 could mean over a thousand here, and whether commas separate the cells.
    points_in_doubt: bool = False
    comma_separated: bool = False


@dataclass(frozen=True)
class Outcome:
    # One for each row.
    values: Any
    format: ColumnFormat
    # For each code of a note, the distinct spellings that it applies to.
    marks: dict[str, Ints] = field(default_factory=dict)
    # Why the values cannot be used, as the end of a sentence that starts with the column's name.
    fault: str | None = None


@dataclass(frozen=True)
class Converted:
    values: Any
    format: ColumnFormat
    notes: tuple[Note, ...] = ()
    # Why the values cannot be used, and what to do.
    fault: str | None = None


def note_of(code: str, name: str, positions: Ints, spellings: Iterable[str]) -> tuple[Note, ...]:
    if not len(positions):
        return ()
    examples = tuple(dict.fromkeys(spellings))[:MOST_EXAMPLES]
    rows = tuple((positions[:MOST_ROWS] + 1).tolist())
    return (Note(code, len(positions), name, examples, rows),)
