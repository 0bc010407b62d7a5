"""The settings of the update flow."""

from pydantic import Field

from outfold.settings.reading import ReadSettings
from outfold.settings.runs import RunSettings


class UpdateSettings(ReadSettings, RunSettings):
    model: str = Field(description="a model folder or an MLflow URI")
    data: str = Field(description="a new batch, with its target")
