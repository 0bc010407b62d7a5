"""The outcome of a check. The terminal, the report, MLflow and the gates all read these."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "warned", "failed", "not_run"]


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

    @property
    def raised(self) -> bool:
        return self.status in ("warned", "failed")
