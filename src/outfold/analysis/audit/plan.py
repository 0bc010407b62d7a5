"""What a model remembers of its audit: the names of columns, and none of their values."""

from dataclasses import dataclass

from outfold.core.storage import storable


@storable("audit_plan")
@dataclass(frozen=True)
class AuditPlan:
    columns: tuple[str, ...]
    # The columns that weighted the rows and tied them together in training.
    weight: str | None = None
    group: str | None = None
    time: str | None = None
