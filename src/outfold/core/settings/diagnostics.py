"""What to do about odd rows, and how the reference model's intervals are made."""

from typing import Literal

from pydantic import Field

from outfold.core.settings.base import SeedSettings
from outfold.core.settings.folds import FoldSettings
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.runs import RunSettings
from outfold.core.settings.target import TargetSettings

Treatment = Literal["flag", "downweight", "remove"]
IntervalKind = Literal["auto", "likelihood", "robust", "cluster", "bootstrap"]


class InferenceSettings(SeedSettings):
    coefficient_intervals: IntervalKind = Field(
        default="auto",
        description="the reference model's intervals (default: robust, or cluster if rows depend)",
    )


class DiagnosticSettings(InferenceSettings):
    outliers: Treatment = Field(
        default="flag", description="what to do with outliers; only training rows are touched"
    )


class DiagnoseSettings(RunSettings, InferenceSettings, FoldSettings, ReadSettings, TargetSettings):
    data: str = Field(description="the table: a file, a folder or a database URL")
