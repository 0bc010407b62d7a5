"""The settings of reading a table, and of choosing its target and features."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, model_validator

from outfold.core.settings.base import Settings

ColumnType = Literal["number", "category", "boolean", "datetime", "text", "identifier"]
# The names of the problem types, which `--help` lists without importing numpy.
DevianceName = Literal["poisson", "gamma", "tweedie"]
DEVIANCES = get_args(DevianceName)
Task = Literal["binary", "multiclass", "regression", DevianceName, "quantile", "ranking"]


class FormatSettings(Settings):
    """An override for each guess made in reading a table."""

    query: str | None = Field(
        default=None, description="the SQL to run, when the data is a database or its URL"
    )
    sheet: str | None = Field(
        default=None, description="the Excel sheet to read (default: the only one with a table)"
    )
    encoding: str | None = Field(
        default=None,
        description="the encoding of a text file (default: UTF-8, UTF-16 or Windows-1252)",
    )
    separator: str | None = Field(
        default=None, description="the character between cells, or 'tab' (default: guessed)"
    )
    header_row: int | None = Field(
        default=None,
        ge=0,
        description="the line with the column names, from 1; 0 if there is none (default: guessed)",
    )
    footer_rows: int | None = Field(
        default=None,
        ge=0,
        description="how many rows at the end are totals or notes (default: guessed)",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="the decimal mark (default: guessed for each column)"
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="how to read 03/04/2026 (default: as the whole column allows)"
    )
    time_zone: str | None = Field(
        default=None,
        description="the zone of times written without one, such as Europe/Paris or UTC",
    )
    percentages: Literal["fractions", "points"] | None = Field(
        default=None,
        description="whether 12% is 0.12 or 12 where it is written without its sign",
    )
    missing: tuple[str, ...] = Field(
        default=(), description="a further spelling of a missing value, such as -999"
    )
    types: dict[str, ColumnType] = Field(
        default={}, description="the type of a column, as {column: type} (default: guessed)"
    )


class ColumnSettings(Settings):
    drop: tuple[str, ...] = Field(default=(), description="a column to leave out")
    keep: tuple[str, ...] = Field(
        default=(), description="a column to use even if it looks like an identifier or a leak"
    )


class ReadSettings(FormatSettings):
    """The format, and what the reader must know of the run's other settings."""

    # No message quotes a dropped column. Its faults count only if the folds use it (`structure`).
    drop: tuple[str, ...] = ()
    structure: tuple[str, ...] = ()
    # A user's own expectations are about the cells as given, so those are kept.
    suite: Path | None = None
    # Columns that some files of a folder may lack, as batches that await their labels do.
    optional: tuple[str, ...] = ()


class TargetSettings(ColumnSettings):
    target: str = Field(description="the name of the column to predict")
    task: Task | None = Field(
        default=None, description="the kind of prediction (default: told from the target)"
    )
    positive: str | bool | int | float | None = Field(
        default=None, description="the positive class of a binary target (default: the rarer)"
    )
    weight: str | None = Field(default=None, description="a column of row weights")
    exposure: str | None = Field(
        default=None,
        description="a column of time at risk or the like: the target is modelled as a rate",
    )
    tweedie_power: float | None = Field(
        default=None, gt=1, lt=2, description="the power of Tweedie's variance (default: 1.5)"
    )

    @model_validator(mode="before")
    @classmethod
    def _deviance_names_the_task(cls, values: Any) -> Any:
        by_power = values.get("tweedie_power") and "tweedie"
        named = values["metric"] if values.get("metric") in DEVIANCES else by_power
        if named and values.get("task") in (None, "regression"):
            values = values | {"task": named}
        task = values.get("task")
        if by_power and task != by_power:
            raise ValueError(f"tweedie_power has no effect on a {task} target. Leave it out.")
        if values.get("exposure") and task not in (None, "regression", *DEVIANCES):
            raise ValueError(f"exposure makes the target a rate, not {task}. Leave out task.")
        return values
