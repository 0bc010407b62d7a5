"""Which models are tried, what they are judged by, and how long it may take."""

from typing import Literal

from pydantic import Field

from outfold.core.settings.base import SeedSettings
from outfold.core.settings.selection import SelectionSettings


class SearchSettings(SelectionSettings, SeedSettings):
    metric: str | None = Field(
        default=None,
        description="what to judge by: log_loss, roc_auc, average_precision, accuracy, "
        "balanced_accuracy, f1, brier or cost; rmse, mae or r2; or module:function "
        "(default: log_loss or rmse)",
    )
    models: tuple[str, ...] = Field(
        default=(),
        description="the families to try, such as linear,boosting,forest (default: a portfolio)",
    )
    budget: float | None = Field(
        default=None, gt=0, description="seconds for the whole run; more buys a better model"
    )
    replay: dict[str, int] | None = Field(
        default=None, description="where the clock cut an earlier run, to make its model again"
    )
    costs: dict[str, dict[str, float]] | None = Field(
        default=None,
        description="the costs that set the threshold, as {true class: {predicted: cost}}",
    )
    recheck: Literal["nested", "bootstrap"] | None = Field(
        default=None, description="check the score by repeating the whole search, which is slow"
    )
    cores: int | None = Field(default=None, ge=1, description="cores to use (default: all)")
