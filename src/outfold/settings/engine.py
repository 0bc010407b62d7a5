"""Which models are tried, what they are judged by, and how long it may take."""

from pydantic import Field

from outfold.settings.base import SeedSettings


class EngineSettings(SeedSettings):
    metric: str | None = Field(
        default=None,
        description="what to judge by: a metric's name, or module:function (default: log_loss or rmse)",
    )
    models: tuple[str, ...] = Field(
        default=(), description="the model families to try (default: a portfolio for the table)"
    )
    budget: float | None = Field(
        default=None, gt=0, description="seconds for the whole run; more buys a better model"
    )
    costs: dict[str, dict[str, float]] | None = Field(
        default=None, description="the cost of each decision, as {true class: {predicted: cost}}"
    )
    cores: int | None = Field(default=None, ge=1, description="cores to use (default: all)")
