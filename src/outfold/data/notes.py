"""Counts of what reading changed or skipped. They add up across batches, and become findings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from outfold.core.errors import listing
from outfold.core.findings import Finding, Status
from outfold.data.sources.wording import LAYOUT_WORDING

MAX_ROWS = 20
MAX_EXAMPLES = 3

# For each code: its status, what is counted, what happened to it, and what the user can do.
_WORDING: dict[str, tuple[Status, str, str, str]] = {
    **LAYOUT_WORDING,
    "missing_words": ("passed", "cell", "read as missing", ""),
    "formatted_numbers": ("passed", "cell", "read as numbers despite their formatting", ""),
    "times_of_day": ("passed", "cell", "read as hours since midnight", ""),
    "assumed_thousands": (
        "warned",
        "cell",
        "read with the comma as a thousands separator",
        "If it is the decimal mark, pass --decimal ','.",
    ),
    "new_unit": (
        "warned",
        "cell",
        "with a unit that the training table did not show",
        "Check that it is the same one.",
    ),
    "numeric_dates": (
        "warned",
        "cell",
        "read as dates though written as numbers",
        "--types overrides this when training.",
    ),
    "possible_dates": (
        "warned",
        "cell",
        "read as numbers, though they may be a spreadsheet's dates",
        "If they are, pass --types COLUMN=datetime.",
    ),
    "placeholder_dates": (
        "warned",
        "cell",
        "read as missing for holding a placeholder date",
        "",
    ),
    "two_digit_years": (
        "warned",
        "cell",
        "with a two-digit year whose century had to be assumed",
        "Write years with four digits.",
    ),
    "assumed_order": (
        "warned",
        "cell",
        "read in the training table's date order, though the year could come first",
        "If it does, pass --date-order ymd.",
    ),
    "assumed_utc": (
        "warned",
        "cell",
        "without a time zone read as UTC, in a column that has zones elsewhere",
        "If they are local times, pass --time-zone.",
    ),
    "missing_code": (
        "warned",
        "cell",
        "read as numbers, though they look like a code for a missing value",
        "If they are, name the code with --missing, as in --missing=-999.",
    ),
    "all_missing": (
        "warned",
        "cell",
        "missing in a column that has no value at all",
        "Check the export or the join that fills it.",
    ),
    "infinite": ("warned", "cell", "read as missing for being infinite", ""),
    "unreadable": (
        "warned",
        "cell",
        "read as missing for not fitting the column's type",
        "Correct them, or set the type with --types when training.",
    ),
    "mixed_column": (
        "warned",
        "cell",
        "of words, or in another unit, kept a column from being read as numbers",
        "Correct them, name them with --missing, or set the type with --types.",
    ),
    "trimmed": ("passed", "cell", "cleared of stray spaces or odd encodings of a letter", ""),
    "respelled": ("passed", "cell", "read as another spelling of the same level", ""),
    "unseen_level": (
        "warned",
        "cell",
        "with a level that the training table did not have",
        "Such rows are still scored, with less to go on.",
    ),
}


@dataclass(frozen=True)
class Note:
    code: str
    count: int
    column: str | None = None
    examples: tuple[str, ...] = ()
    # Data rows, counted from 1.
    rows: tuple[int, ...] = ()


def add_up(notes: Iterable[Note]) -> tuple[Note, ...]:
    """One note for each code and column."""
    totals: dict[tuple[str, str | None], Note] = {}
    for note in notes:
        if known := totals.get((note.code, note.column)):
            note = replace(
                note,
                count=known.count + note.count,
                examples=tuple(dict.fromkeys(known.examples + note.examples))[:MAX_EXAMPLES],
                rows=(known.rows + note.rows)[:MAX_ROWS],
            )
        totals[note.code, note.column] = note
    return tuple(totals.values())


def findings_of(notes: Iterable[Note]) -> tuple[Finding, ...]:
    """One finding for each kind of change, however many columns and batches it touched."""
    by_code: dict[str, list[Note]] = {}
    for note in sorted(add_up(notes), key=lambda note: -note.count):
        by_code.setdefault(note.code, []).append(note)
    return tuple(_finding(code, by_code[code]) for code in _WORDING if code in by_code)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _finding(code: str, notes: list[Note]) -> Finding:
    status, noun, what, remedy = _WORDING[code]
    total = sum(note.count for note in notes)
    details = [detail for note in notes[:4] if (detail := _detail(note))]
    if len(notes) > 4:
        details.append(f"others in {counted(len(notes) - 4, 'more column')}")
    where = f": {'; '.join(details)}" if details else ""
    return Finding(
        code,
        status,
        f"{counted(total, noun)} {what}{where}. {remedy}".strip(),
        columns=tuple(note.column for note in notes if note.column is not None),
        rows=tuple(dict.fromkeys(row for note in notes for row in note.rows))[:MAX_ROWS],
        value=total,
    )


def _detail(note: Note) -> str:
    examples = listing(example[:40] for example in note.examples)
    if note.column is None:
        return examples
    return f"{note.count:,} in {note.column!r}" + (f" ({examples})" if examples else "")
