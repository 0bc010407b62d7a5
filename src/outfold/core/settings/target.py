"""Which column is predicted, and which ones may be used to do so."""

from typing import Literal

from pydantic import Field

from outfold.core.settings.base import Settings


class ColumnSettings(Settings):
    drop: tuple[str, ...] = Field(default=(), description="a column to leave out")
    keep: tuple[str, ...] = Field(
        default=(), description="a column to use even if it looks like an identifier or a leak"
    )


class TargetSettings(ColumnSettings):
    target: str = Field(description="the name of the column to predict")
    task: Literal["binary", "multiclass", "regression", "ranking"] | None = Field(
        default=None, description="the kind of prediction (default: told from the target)"
    )
    positive: str | bool | int | float | None = Field(
        default=None, description="the positive class of a binary target (default: the rarer)"
    )
    weight: str | None = Field(default=None, description="a column of row weights")
