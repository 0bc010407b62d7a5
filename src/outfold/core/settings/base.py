"""The base of every group of settings. A field is at once a flag, a YAML key and a keyword."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

S = TypeVar("S", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def part(self, stage: type[S]) -> S:
        """A stage's own settings, from the fields and properties here that have the same names."""
        names = (name for name in stage.model_fields if hasattr(self, name))
        return stage(**{name: getattr(self, name) for name in names})


class TrustSettings(Settings):
    trust: tuple[str, ...] = Field(
        default=(), description="a module or package of yours whose code a stored model may run"
    )


class CoreSettings(Settings):
    cores: int | None = Field(default=None, ge=1, description="cores to use (default: all)")


class SeedSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31, description="the seed of every random choice")
