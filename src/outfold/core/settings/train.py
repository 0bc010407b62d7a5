"""The settings of the train flow."""

from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from outfold.core.settings.diagnostics import DiagnosticSettings
from outfold.core.settings.explanation import ExplanationSettings
from outfold.core.settings.folds import FoldSettings
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.runs import RunSettings
from outfold.core.settings.search import SearchSettings
from outfold.core.settings.target import TargetSettings

# What Prefect, MLflow and Great Expectations need on two cores, before anything is fitted.
START_UP_SECONDS = 10


class TrainSettings(
    ReadSettings,
    ExplanationSettings,
    RunSettings,
    FoldSettings,
    SearchSettings,
    DiagnosticSettings,
    TargetSettings,
):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    data: str = Field(description="the table to learn from")
    also: tuple[str, ...] = Field(
        default=(), description="a further target, predicted by the same model on the same folds"
    )
    against: str | None = Field(
        default=None, description="a later batch: test it for drift, and estimate the score there"
    )
    # Every pydantic class already has an attribute called `register`.
    register_as: str | None = Field(
        default=None,
        alias="register",
        pattern=r"^[^/:@]+$",
        description="the name under which to add the model to MLflow's registry",
    )
    suite: Path | None = Field(
        default=None, description="a Great Expectations suite of your own, as JSON"
    )
    refit: str | None = Field(
        default=None, description="a stored model whose recipe is repeated, without the search"
    )
    dask: str | None = Field(default=None, description="the address of a Dask scheduler to fit on")

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.budget is not None and self.budget < START_UP_SECONDS:
            raise ValueError(
                f"A budget of {self.budget:g} s is less than the {START_UP_SECONDS} s that the "
                "start-up alone takes. Give more, or use outfold.Classifier, which has none."
            )
        searching = ("models", "budget", "selector", "fewest_features", "replay")
        if self.refit and (idle := [name for name in searching if getattr(self, name)]):
            raise ValueError(f"{idle[0]} has no effect with refit, which searches nothing.")
        if self.task == "ranking" and (self.against or self.also):
            raise ValueError("A ranking cannot have against or also. Leave them out.")
        if self.dask and self.cores:
            raise ValueError("cores has no effect with dask, whose workers do the fitting.")
        return self
