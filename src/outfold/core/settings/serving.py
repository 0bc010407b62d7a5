"""The settings of `predict` and `check`, which answer at once, without a flow."""

from pathlib import Path

from pydantic import Field

from outfold.core.settings.base import CoreSettings, Settings, TrustSettings
from outfold.core.settings.data import FormatSettings
from outfold.core.settings.related import RelatedSettings


class OutputSettings(Settings):
    """The columns that are written for each predicted row."""

    id: tuple[str, ...] = Field(default=(), description="a column to copy to the output as it is")
    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="add intervals, or sets of classes, with this coverage",
    )
    threshold: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="predict the positive class above this probability (default: the model's own)",
    )
    reasons: int | None = Field(
        default=None, ge=1, description="add this many reasons for each prediction"
    )


class PredictSettings(OutputSettings, RelatedSettings, TrustSettings, CoreSettings, FormatSettings):
    """What `predict` takes."""


class CheckSettings(TrustSettings, RelatedSettings, FormatSettings):
    target: str | None = Field(default=None, description="the column that is to be predicted")
    model: str | None = Field(default=None, description="a model whose contract must be kept")
    suite: Path | None = Field(
        default=None, description="a Great Expectations suite of your own, as JSON"
    )
