"""The settings of the flows that run with nobody watching."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from outfold.core.settings.drift import MonitorSettings, WatchSettings
from outfold.core.settings.predict import PredictSettings
from outfold.core.settings.train import TrainSettings

_WINDOW = re.compile(r"(\d[\d,_]*(?:\.\d+)?) *(row|hour|day|week|period)s?")
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7}


class ScoreSettings(MonitorSettings, PredictSettings):
    data: str = Field(description="the rows to predict")
    predictions: Path | None = Field(
        default=None,
        description="a CSV, Parquet or Excel file (default: predictions.csv in the output folder)",
    )
    id: str | None = Field(
        default=None, description="a column to copy to the output, and to join late labels by"
    )


class LifecycleSettings(TrainSettings, WatchSettings):
    data: str = Field(description="the newest batch, or the late labels of earlier ones")
    register_as: str = Field(
        alias="register",
        pattern=r"^[^/:@]+$",
        description="the registered model whose champion is watched and replaced",
    )
    archive: str | None = Field(
        default=None, description="the earlier rows, to retrain on together with the batch"
    )
    archive_query: str | None = Field(default=None, description="the SQL that reads the archive")
    labels: str | None = Field(
        default=None, description="a table of ids and labels, for the batch or for earlier rows"
    )
    labels_query: str | None = Field(default=None, description="the SQL that reads the labels")
    window: str | None = Field(
        default=None,
        description="how much to retrain on, such as '5000 rows' or '90 days' (default: all)",
    )
    due_after: float | None = Field(
        default=None,
        ge=0,
        description="the days after which to retrain even without drift; 0 is at every chance",
    )
    holdout: float = Field(
        default=0.3,
        gt=0,
        le=0.8,
        description="the share of newly labelled rows kept back to compare the two models on",
    )
    margin: float = Field(
        default=0.02,
        ge=0,
        description="the rise in loss, as a share, that a challenger must be shown not to bring",
    )

    @property
    def span(self) -> tuple[float, str] | None:
        """The window's length, in "row", "day" or "period"."""
        if self.window is None or not (parts := _WINDOW.fullmatch(self.window)):
            return None
        length, unit = float(parts[1].replace(",", "")), parts[2]
        return (length * _DAYS[unit], "day") if unit in _DAYS else (length, unit)

    @model_validator(mode="before")
    @classmethod
    def _one_experiment(cls, values: Any) -> Any:
        """Batches change their names, so the model's name is what keeps the runs together."""
        name = values.get("register") or values.get("register_as")
        return values | {"experiment": name} if name and not values.get("experiment") else values

    @field_validator("window", mode="before")
    @classmethod
    def _count_of_rows(cls, value: Any) -> Any:
        text = str(value).strip().lower()
        return value if value is None else f"{text} rows" if text.isdigit() else text

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.task == "ranking":
            raise ValueError(
                "A ranking has no score to monitor, so it can have no life cycle. Use `outfold "
                "train --register` and `outfold promote` instead."
            )
        if self.window is not None and not (self.span and self.span[0]):
            raise ValueError(
                f"The window cannot be {self.window!r}. Give a number of rows, hours, days, weeks "
                "or periods, such as '5000 rows' or '90 days'."
            )
        if self.span and self.span[1] != "row" and not self.time:
            raise ValueError(f"A window of {self.window} needs time: name the column of dates.")
        if self.labels and not self.id:
            raise ValueError("labels needs id: name the column that joins them to their rows.")
        for table in ("archive", "labels"):
            if getattr(self, f"{table}_query") and not getattr(self, table):
                raise ValueError(f"{table}_query has no effect without {table}.")
        for name in ("against", "replay"):
            if getattr(self, name):
                raise ValueError(f"{name} describes one training run, so a life cycle has none.")
        return self
