"""What every flow's settings share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field, model_serializer

from outfold.core.credentials import without_secrets
from outfold.core.settings.base import SeedSettings


class RunSettings(SeedSettings):
    out: Path | None = Field(
        default=None,
        description="a folder for the report, summary and model (default: in the workspace)",
    )
    experiment: str | None = Field(
        default=None,
        min_length=1,
        description="the MLflow experiment (default: named after the data)",
    )
    fail_on: tuple[str, ...] = Field(
        default=(), description="a finding's code, or a drift verdict, that ends with exit 3"
    )

    @model_serializer(mode="wrap", when_used="json")
    def _masked(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """MLflow, Prefect and the report all get the settings as JSON."""
        return {
            key: without_secrets(value) if isinstance(value, str) else value
            for key, value in serialize(self).items()
        }
