"""The settings of the update flow."""

from pydantic import Field

from outfold.core.settings.predict import StoredModelSettings
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.runs import RunSettings


class UpdateSettings(StoredModelSettings, ReadSettings, RunSettings):
    data: str = Field(description="a new batch, with its target")
