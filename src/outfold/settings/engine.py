"""Which models are tried, what they are judged by, and how long it may take."""

from typing import Literal

from pydantic import Field

from outfold.settings.diagnostics import DiagnosticSettings
from outfold.settings.selection import SelectionSettings


class EngineSettings(SelectionSettings, DiagnosticSettings):
    metric: str | None = Field(
        default=None,
        description="what to judge by: a name, or module:function (default: log_loss or rmse)",
    )
    models: tuple[str, ...] = Field(
        default=(), description="the model families to try (default: a portfolio for the table)"
    )
    budget: float | None = Field(
        default=None, gt=0, description="seconds for the whole run; more buys a better model"
    )
    replay: dict[str, int] | None = Field(
        default=None, description="where the clock cut an earlier run, to make its model again"
    )
    costs: dict[str, dict[str, float]] | None = Field(
        default=None, description="the cost of each decision, as {true class: {predicted: cost}}"
    )
    recheck: Literal["nested", "bootstrap"] | None = Field(
        default=None, description="check the score by repeating the whole search, which is slow"
    )
    cores: int | None = Field(default=None, ge=1, description="cores to use (default: all)")
