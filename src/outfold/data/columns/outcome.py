"""What the reader of each type is told, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from outfold.core.arrays import Ints
from outfold.data.columns.evidence import Evidence, Key
from outfold.data.notes import MAX_EXAMPLES, MAX_ROWS, Note
from outfold.data.schema import ColumnFormat


@dataclass(frozen=True)
class Style:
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
    # For a column that is known: the decimal mark or date order that the whole file shows.
    settled: str | None = None


@dataclass(frozen=True)
class Outcome:
    # One for each row.
    values: Any
    format: ColumnFormat
    # For each code of a note, and each kind of evidence, a mask of the spellings that it covers.
    marks: dict[str, Ints] = field(default_factory=dict)
    signs: dict[Key, Ints] = field(default_factory=dict)
    # Why a guess could not be made, as the end of a sentence that starts with the column's name.
    fault: str | None = None


@dataclass(frozen=True)
class Converted:
    values: Any
    format: ColumnFormat
    notes: tuple[Note, ...] = ()
    evidence: Evidence = field(default_factory=Evidence)
    fault: str | None = None


def note_of(code: str, name: str, positions: Ints, spellings: Iterable[str]) -> tuple[Note, ...]:
    if not len(positions):
        return ()
    examples = tuple(dict.fromkeys(spellings))[:MAX_EXAMPLES]
    rows = tuple((positions[:MAX_ROWS] + 1).tolist())
    return (Note(code, len(positions), name, examples, rows),)
