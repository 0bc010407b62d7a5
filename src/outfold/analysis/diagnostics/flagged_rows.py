"""A row that a check flagged, and the finding that lists such rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Ints
from outfold.core.findings import Finding
from outfold.data.notes import counted

_MAX_COLUMNS = 6  # that one finding names


@dataclass(frozen=True)
class FlaggedRow:
    # In the problem that was searched, and in the user's table (from 1).
    position: int
    row: int
    method: str
    score: float
    reason: str
    columns: tuple[str, ...] = ()


def ranked(flags: Iterable[FlaggedRow]) -> tuple[FlaggedRow, ...]:
    """Each row once, under its highest score, the most serious first."""
    worst: dict[int, FlaggedRow] = {}
    for flag in sorted(flags, key=lambda flag: -flag.score):
        worst.setdefault(flag.position, flag)
    return tuple(worst.values())


def positions_of(flags: Iterable[FlaggedRow]) -> Ints:
    return np.array([flag.position for flag in flags], int)


def finding_of(
    code: str, flags: Sequence[FlaggedRow], what: str, advice: str, count: int | None = None
) -> Finding:
    """A warning that counts the rows, and shows why the first of them was flagged.

    `count` is their number, where `flags` has only the most serious.
    """
    first, count = flags[0], count or len(flags)
    columns = Counter(column for flag in flags for column in flag.columns)
    return Finding(
        code,
        "warned",
        f"{what}: {counted(count, 'row')}. In row {first.row}, {first.reason}. {advice}",
        tuple(column for column, _ in columns.most_common(_MAX_COLUMNS)),
        tuple(int(flag.row) for flag in flags),
        float(first.score),
    )
