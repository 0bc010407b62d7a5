"""What to do about odd rows, and how the reference model's intervals are made."""

from typing import Literal

from pydantic import Field

from outfold.settings.base import SeedSettings

Treatment = Literal["flag", "downweight", "remove"]
IntervalKind = Literal["auto", "likelihood", "robust", "cluster", "bootstrap"]


class InferenceSettings(SeedSettings):
    coefficient_intervals: IntervalKind = Field(
        default="auto",
        description="the reference model's intervals (auto: cluster if rows depend, else robust)",
    )


class DiagnosticSettings(InferenceSettings):
    outliers: Treatment = Field(
        default="flag", description="what to do with outliers; only training rows are touched"
    )
