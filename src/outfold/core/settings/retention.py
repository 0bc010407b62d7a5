"""How long old runs are kept: by a job that cleans up after itself, and by `outfold clean`."""

from typing import Self

from pydantic import Field, model_validator

from outfold.core.settings.base import Settings


class RetentionSettings(Settings):
    keep_days: int | None = Field(
        default=None,
        ge=1,
        description="days after which this run's files and Prefect history are freed, by a later "
        "run that has this setting (default: never)",
    )
    keep_record_days: int | None = Field(
        default=None,
        ge=1,
        description="days after which its record in MLflow goes too (default: never)",
    )

    @model_validator(mode="after")
    def _files_go_first(self) -> Self:
        files, records = self.keep_days, self.keep_record_days
        if records is not None and (files is None or files > records):
            raise ValueError(
                f"keep_record_days needs a keep_days of at most {records}, since a run's files "
                "cannot outlast its record."
            )
        return self


class CleanSettings(RetentionSettings):
    keep_days: int | None = Field(
        default=None,
        ge=0,
        description="also free the files and Prefect history of runs that are older than this",
    )
    keep_record_days: int | None = Field(
        default=None,
        ge=0,
        description="also delete the MLflow records of runs that are older than this",
    )
    dry_run: bool = Field(default=False, description="say what would be freed, and free nothing")
