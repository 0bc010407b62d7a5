"""A row that a check singled out, and the words that go with it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Ints
from outfold.core.findings import Finding


@dataclass(frozen=True)
class Flag:
    position: int
    method: str
    score: float
    reason: str
    columns: tuple[str, ...] = ()


def ranked(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """Each row once, under its highest score, the most serious first."""
    worst: dict[int, Flag] = {}
    for flag in sorted(flags, key=lambda flag: -flag.score):
        worst.setdefault(flag.position, flag)
    return tuple(worst.values())


def positions_of(flags: Iterable[Flag]) -> Ints:
    return np.array([flag.position for flag in flags], int)


def finding_of(
    code: str, flags: Sequence[Flag], rows: Ints, what: str, advice: str, count: int | None = None
) -> Finding:
    """A warning that counts the rows, and shows why the first of them was flagged."""
    first, count = flags[0], count or len(flags)
    columns = Counter(column for flag in flags for column in flag.columns)
    return Finding(
        code,
        "warned",
        f"{what}: {count:,} row{'s' * (count > 1)}. "
        f"In row {rows[first.position]}, {first.reason}. {advice}",
        tuple(column for column, _ in columns.most_common(6)),
        tuple(rows[positions_of(flags)].tolist()),
        float(first.score),
    )


def figure(value: float) -> str:
    """Four significant digits, without an exponent at everyday sizes."""
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"
