"""The settings of the two commands that answer at once, without a flow."""

from pathlib import Path

from pydantic import Field

from outfold.settings.reading import ReadSettings


class PredictSettings(ReadSettings):
    id: str | None = Field(default=None, description="a column to copy to the output as it is")
    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="add intervals, or sets of classes, with this coverage",
    )
    reasons: int | None = Field(
        default=None, ge=1, description="add this many reasons for each prediction"
    )


class CheckSettings(ReadSettings):
    target: str | None = Field(default=None, description="the column that is to be predicted")
    model: str | None = Field(default=None, description="a model whose contract must be kept")
    suite: Path | None = Field(
        default=None, description="a Great Expectations suite of your own, as JSON"
    )
