"""The ground of every group of settings. A field is at once a flag, a YAML key and a keyword."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class SeedSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31, description="the seed of every random choice")
