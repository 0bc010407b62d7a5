"""Each flow's whole settings: the flat union of its stages' fields, as the user gives them.

Only flows, tasks, adapters and the app see these; a stage gets `settings.part(ItsSettings)`.
The order of the bases is that of the keys in stored configs and in the life cycle's digest.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator, model_serializer, model_validator

from outfold.core.credentials import without_secrets
from outfold.core.gates import check_gates, check_verdicts
from outfold.core.settings.analysis import (
    AuditSettings,
    BasketSettings,
    BatchCheckSettings,
    ClusterSearchSettings,
    ComparisonSettings,
    DiagnosticSettings,
    ExplanationSettings,
    InferenceSettings,
    RuleSearchSettings,
)
from outfold.core.settings.base import CoreSettings, SeedSettings, TrustSettings
from outfold.core.settings.data import (
    ColumnSettings,
    DevianceName,
    FormatSettings,
    ReadSettings,
    TargetSettings,
)
from outfold.core.settings.destination import Destination
from outfold.core.settings.forecasting import PortfolioSettings, SeriesSettings
from outfold.core.settings.learn import FoldSettings, RecheckSettings
from outfold.core.settings.related import RelatedSettings
from outfold.core.settings.retention import RetentionSettings
from outfold.core.settings.serving import PredictSettings

# What Prefect, MLflow and Great Expectations need on two cores, before anything is fitted.
START_UP_SECONDS = 10
_WINDOW = re.compile(r"(\d[\d,_]*(?:\.\d+)?) *(row|hour|day|week|period)s?")
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7}
# A change in one of these is no reason to handle the same rows again.
_NOT_IN_DIGEST = {"out", "experiment", "cores", "dask", "due_after", "data", "archive", "labels"}
_NOT_IN_DIGEST |= {"query", "archive_query", "labels_query", "trust"}
_NOT_IN_DIGEST |= set(RetentionSettings.model_fields)


class RunSettings(RetentionSettings, SeedSettings):
    out: Destination | None = Field(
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
    _known_gates = field_validator("fail_on")(check_gates)

    @model_serializer(mode="wrap", when_used="json")
    def _masked(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """MLflow, Prefect and the report all get the settings as JSON."""
        return {
            key: without_secrets(value) if isinstance(value, str) else value
            for key, value in serialize(self).items()
        }


class PoolSettings(CoreSettings):
    dask: str | None = Field(
        default=None, description="the address of a Dask scheduler to spread the work over"
    )

    @model_validator(mode="after")
    def _one_pool(self) -> Self:
        if self.dask and self.cores:
            raise ValueError("cores has no effect with dask, whose workers do the work.")
        return self


class StoredModelSettings(TrustSettings):
    model: str = Field(description="a model folder or an MLflow URI")
    metric: str | None = Field(
        default=None,
        description="the module:function that the model was trained with, to allow its import",
    )


class TrainSettings(
    TrustSettings,
    RelatedSettings,
    FormatSettings,
    ExplanationSettings,
    RunSettings,
    FoldSettings,
    PoolSettings,
    RecheckSettings,
    DiagnosticSettings,
    TargetSettings,
    AuditSettings,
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

    def for_further_target(self, name: str) -> Self:
        """Without the settings that speak of the main target's values."""
        unset = dict.fromkeys(("task", "positive", "metric", "costs", "replay", "tweedie_power"))
        empty = dict.fromkeys(("quantiles", "increasing", "decreasing"), ())
        return self.model_copy(update={**unset, **empty, "target": name})

    @model_validator(mode="before")
    @classmethod
    def _quantiles_name_the_task(cls, values: Any) -> Any:
        task, metric = values.get("task"), values.get("metric")
        if not (values.get("quantiles") or {task, metric} & {"quantile", "pinball"}):
            return values
        if values.get("exposure"):
            raise ValueError(
                "Quantiles do not grow in proportion to an exposure. Leave out exposure: its "
                "column is then a feature, which you may name in increasing."
            )
        if task not in (None, "regression", "quantile") or metric not in (None, "pinball"):
            raise ValueError(
                "Quantiles are of a number, and are judged by pinball loss. Leave out task and "
                "metric, or quantiles."
            )
        return values | {"task": "quantile"}

    @model_validator(mode="before")
    @classmethod
    def _a_gap_follows_as_of(cls, values: Any) -> Any:
        if values.get("gap") is not None and not values.get("time") and values.get("as_of"):
            return values | {"time": values["as_of"]}
        return values

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.budget is not None and self.budget < START_UP_SECONDS:
            raise ValueError(
                f"A budget of {self.budget:g} s is less than the {START_UP_SECONDS} s that the "
                "start-up alone takes. Give more, or use outfold.Classifier, which has none."
            )
        self.check_links()
        searching = ("models", "budget", "selector", "fewest_features", "replay", "store_rows")
        if self.refit and (idle := [name for name in searching if getattr(self, name)]):
            raise ValueError(f"{idle[0]} has no effect with refit, which searches nothing.")
        return self


class DiagnoseSettings(
    RunSettings, InferenceSettings, FoldSettings, FormatSettings, TargetSettings
):
    data: str = Field(description="the table: a file, a folder or a database URL")
    metric: DevianceName | None = Field(
        default=None, description="the deviance of a count or an amount, as in train"
    )


class DriftSettings(RunSettings, ComparisonSettings, ColumnSettings, FormatSettings):
    source: str = Field(description="the table to compare with")
    target: str = Field(description="the table that may have drifted")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        check_verdicts(self.fail_on, ("none", "shifted"))
        return self


class MonitorSettings(
    RelatedSettings, StoredModelSettings, RunSettings, BatchCheckSettings, FormatSettings
):
    data: str = Field(description="a batch of rows, or the delayed labels of earlier batches")
    labels: str | None = Field(
        default=None, description="a table with this batch's labels, joined by the id column"
    )
    suite: Path | None = Field(
        default=None, description="a Great Expectations suite to meet besides the model's contract"
    )
    fail_on: tuple[str, ...] = Field(
        default=("harmful", "unknown", "stale_table"),
        description="a finding's code, or a drift verdict, that ends with exit 3",
    )

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        check_verdicts(self.fail_on, ("none", "harmless", "harmful", "unknown"))
        return self


class ClusterSettings(RunSettings, ClusterSearchSettings, ColumnSettings, FormatSettings):
    data: str = Field(description="the table whose rows are to be clustered")


class RulesSettings(RunSettings, RuleSearchSettings, BasketSettings, FormatSettings):
    data: str = Field(description="a table of baskets and items, or any ordinary table")


class ForecastSettings(
    RunSettings, PoolSettings, PortfolioSettings, SeriesSettings, FormatSettings
):
    data: str = Field(description="the history, with a row for each series and period")
    future: str | None = Field(
        default=None, description="a table of the covariates that are known for the horizon"
    )
    future_query: str | None = Field(default=None, description="the SQL that reads the future")

    @property
    def future_reading(self) -> ReadSettings:
        return self.part(ReadSettings).model_copy(update={"query": self.future_query})

    @model_validator(mode="after")
    def _future_is_named(self) -> Self:
        if self.future_query and not self.future:
            raise ValueError("future_query has no effect without future.")
        return self


class UpdateSettings(RelatedSettings, StoredModelSettings, FormatSettings, RunSettings):
    data: str = Field(description="a new batch, with its target")


class ScoreSettings(MonitorSettings, PredictSettings, PoolSettings):
    data: str = Field(description="the rows to predict")
    predictions: Destination | None = Field(
        default=None,
        description="a CSV, Parquet or Excel file (default: predictions.csv in the output folder)",
    )
    id: tuple[str, ...] = Field(
        default=(), description="a column to copy to the output, and to join delayed labels by"
    )


class LifecycleSettings(TrainSettings, BatchCheckSettings):
    data: str = Field(description="the newest batch, or the delayed labels of earlier ones")
    register_as: str = Field(
        alias="register",
        pattern=r"^[^/:@]+$",
        description="the registered model whose champion is watched and replaced",
    )
    fail_on: tuple[str, ...] = Field(
        default=("stale_table",),
        description="a finding's code, or a drift verdict, that ends with exit 3",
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
        description="the share of newly labelled rows held out to compare the two models on",
    )
    margin: float = Field(
        default=0,
        ge=0,
        description="the rise in loss, as a share, that a promotion may risk; 0 needs a clear gain",
    )

    @property
    def span(self) -> tuple[float, str] | None:
        """The window's length, in "row", "day" or "period"."""
        if self.window is None or not (parts := _WINDOW.fullmatch(self.window)):
            return None
        length, unit = float(parts[1].replace(",", "")), parts[2]
        return (length * _DAYS[unit], "day") if unit in _DAYS else (length, unit)

    @property
    def named_columns(self) -> tuple[str, ...]:
        given = (*self.drop, *self.keep, *self.also, *self.structure, self.weight, self.exposure)
        return tuple(name for name in (*given, *self.increasing, *self.decreasing) if name)

    @property
    def digest(self) -> str:
        """Stored in the registry, to tell whether a batch was handled with the same settings."""
        apart: dict[str, Any] = dict.fromkeys(_NOT_IN_DIGEST, True)
        apart["related"] = {"__all__": {"data", "query"}}
        # The registry's digests spell a single id as text.
        spelt = self.model_copy(update={"id": self.id[0]}) if len(self.id) == 1 else self
        text = spelt.model_dump_json(exclude=apart, exclude_defaults=True, warnings=False)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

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
