"""The `repeats` block of a logged config: which run it describes, and what that run read."""

from pydantic import Field

from outfold.core.settings.base import Settings

# Where a run's results went, and for how long. A logged config leaves these out, so that a repeat
# overwrites and frees nothing.
DESTINATIONS = ("out", "predictions", "register", "keep_days", "keep_record_days")


class TableDigest(Settings):
    fingerprint: str
    rows: int


class EarlierRun(Settings):
    run_id: str | None = Field(default=None, description="its MLflow run")
    tables: tuple[TableDigest, ...] = Field(default=(), description="its tables, in order")
    related: dict[str, TableDigest] = Field(default={}, description="its related tables, by name")
    model: str | None = Field(default=None, description="the run of the stored model that it read")
