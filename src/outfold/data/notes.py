"""Counts of what reading changed or skipped. They add up across batches, and become findings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from outfold.core.errors import listing
from outfold.core.findings import CATALOGUE, Finding

# Enough rows, examples and columns to find the cause, and few enough to read.
MAX_ROWS = 20
MAX_EXAMPLES = 3
_MAX_COLUMNS = 4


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
    return tuple(_finding(code, by_code[code]) for code in sorted(by_code, key=[*CATALOGUE].index))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _finding(code: str, notes: list[Note]) -> Finding:
    entry = CATALOGUE[code]
    total = sum(note.count for note in notes)
    details = [detail for note in notes[:_MAX_COLUMNS] if (detail := _detail(note))]
    if len(notes) > _MAX_COLUMNS:
        details.append(f"others in {counted(len(notes) - _MAX_COLUMNS, 'more column')}")
    where = f": {'; '.join(details)}" if details else ""
    return Finding(
        code,
        entry.status,
        f"{counted(total, entry.counts)} {entry.phrase}{where}. {entry.remedy}".strip(),
        columns=tuple(note.column for note in notes if note.column is not None),
        rows=tuple(dict.fromkeys(row for note in notes for row in note.rows))[:MAX_ROWS],
        value=total,
    )


def _detail(note: Note) -> str:
    examples = listing(example[:40] for example in note.examples)
    if note.column is None:
        return examples
    return f"{note.count:,} in {note.column!r}" + (f" ({examples})" if examples else "")
