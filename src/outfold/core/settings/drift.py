"""Which tables are compared, and what counts as an alarm."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from outfold.core.settings.base import SeedSettings
from outfold.core.settings.predict import StoredModelSettings
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.runs import RunSettings
from outfold.core.settings.target import ColumnSettings


class AlarmSettings(SeedSettings):
    false_alarms: float = Field(
        default=0.05,
        gt=0,
        lt=0.5,
        description="the chance of any false alarm, over all columns and all of a model's batches",
    )
    min_shift: float = Field(
        default=0.2, gt=0, description="the smallest shift that matters, in standard deviations"
    )


class ComparisonSettings(AlarmSettings):
    group: str | None = Field(
        default=None, description="the column whose rows belong together (default: found)"
    )
    time: str | None = Field(
        default=None, description="the column that orders rows in time (default: found)"
    )
    independent: bool = Field(default=False, description="take every row as independent")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.independent and (self.group or self.time):
            raise ValueError("independent contradicts group and time: give one only")
        return self


class HarmSettings(AlarmSettings):
    tolerance: float = Field(
        default=0.1, gt=0, description="the rise in loss that is harmful, as a share"
    )


class WatchSettings(HarmSettings):
    id: str | None = Field(
        default=None,
        description="the column that joins late labels to rows (default: the only identifier)",
    )


class DriftSettings(RunSettings, ComparisonSettings, ColumnSettings, ReadSettings):
    source: str = Field(description="the table to compare with")
    target: str = Field(description="the table that may have drifted")


class MonitorSettings(StoredModelSettings, RunSettings, WatchSettings, ReadSettings):
    data: str = Field(description="a batch of rows, or the late labels of earlier batches")
    labels: str | None = Field(
        default=None, description="a table with this batch's labels, joined by the id column"
    )
    suite: Path | None = Field(
        default=None, description="a Great Expectations suite to meet besides the model's contract"
    )
    fail_on: tuple[str, ...] = Field(
        default=("harmful", "unknown"),
        description="a finding's code, or a drift verdict, that ends with exit 3",
    )
