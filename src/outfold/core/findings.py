"""Findings, and the catalogue of their codes that findings.toml holds.

The terminal, the report, MLflow and the gates all read the same findings.
"""

import tomllib
from dataclasses import dataclass
from pkgutil import get_data
from typing import Literal

Status = Literal["passed", "warned", "failed", "not_run"]


@dataclass(frozen=True)
class CatalogueEntry:
    """The head of findings.toml describes the fields."""

    topic: str
    meaning: str
    remedy: str = ""
    caveat: str = ""
    phrase: str = ""
    counts: str = ""
    status: Status = "warned"
    note: bool = False
    gate_only: bool = False


# Not by its path, since a model's copy of this package is in a zip.
_TOPICS = tomllib.loads((get_data(__name__, "findings.toml") or b"").decode())
CATALOGUE = {
    code: CatalogueEntry(topic, **fields)
    for topic, entries in _TOPICS.items()
    for code, fields in entries.items()
}


@dataclass(frozen=True)
class Finding:
    code: str
    status: Status
    # Plain sentences: what was found and, unless it passed, what to do.
    message: str
    columns: tuple[str, ...] = ()
    # Data rows, counted from 1, the most serious first.
    rows: tuple[int, ...] = ()
    value: float | None = None
    threshold: float | None = None
    # It passed, so it is no warning, but it did find something worth reading.
    note: bool = False

    def __post_init__(self) -> None:
        if self.code not in CATALOGUE:
            raise LookupError(f"The code {self.code!r} has no entry in core/findings.toml.")
        entry = CATALOGUE[self.code]
        if self.status == "passed" and (entry.note or entry.status == "passed"):
            object.__setattr__(self, "note", True)

    @property
    def raised(self) -> bool:
        return self.status in ("warned", "failed")

    @property
    def badge(self) -> str:
        return "note" if self.note and self.status == "passed" else self.status
