"""Counts of what a column's cells show. They add up over batches, so a file is judged whole."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# Each sign comes with a detail, such as a decimal mark or a date order, or with "".
Sign: TypeAlias = Literal[
    # Every cell; those that are not blank; those that do not fit the column's type.
    "rows",
    "filled",
    "unreadable",
    # Batches with a value, and cells with a word for a gap that training did not have.
    "valued",
    "new_gap",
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
Key: TypeAlias = tuple[Sign, str]


@dataclass
class Evidence:
    counts: Counter[Key] = field(default_factory=Counter)
    # The first such cell, and its position.
    examples: dict[Key, tuple[str, int]] = field(default_factory=dict)

    def add(self, later: "Evidence", rows_before: int) -> None:
        self.counts.update(later.counts)
        for key, (text, position) in later.examples.items():
            self.examples.setdefault(key, (text, position + rows_before))

    def count(self, sign: Sign, detail: str = "") -> int:
        return self.counts[sign, detail]

    def details(self, sign: Sign) -> list[str]:
        return [detail for (each, detail), count in self.counts.items() if each == sign and count]

    def first(self, sign: Sign, detail: str = "") -> str:
        text, position = self.examples[sign, detail]
        return f"{text[:40]!r} in row {position + 1:,}"


@dataclass(frozen=True)
class Verdict:
    # The decimal mark or date order by which to read the open cells.
    spelling: str | None = None
    # Why the column cannot be used, as the end of a sentence that starts with its name.
    fault: str | None = None
