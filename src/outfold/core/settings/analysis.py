"""The settings of diagnostics, explanations, drift tests, retraining, clustering and rules."""

from typing import Literal, Self

from pydantic import Field, model_validator

from outfold.core.settings.base import SeedSettings, Settings
from outfold.core.settings.data import ColumnSettings

Treatment = Literal["flag", "downweight", "remove"]
IntervalKind = Literal["auto", "likelihood", "robust", "cluster", "bootstrap"]
ClusterMethod = Literal["kmeans", "kmedians", "mixture", "som"]


# These apply only when other settings are left out, so their fields default to None.
DEFAULT_MAX_K = 10
DEFAULT_BINS = 4
DEFAULT_SUPPORT = 0.01
DEFAULT_LENGTH = 4


class InferenceSettings(SeedSettings):
    coefficient_intervals: IntervalKind = Field(
        default="auto",
        description="the GLM's intervals (default: robust, or cluster if rows depend)",
    )


class DiagnosticSettings(InferenceSettings):
    outliers: Treatment = Field(
        default="flag", description="what to do with outliers; only training rows are touched"
    )


class ExplanationSettings(SeedSettings):
    explain: Literal["quick", "thorough"] = Field(
        default="quick",
        description="thorough spends ten times as long, for narrower intervals on the importances",
    )


class AlarmSettings(SeedSettings):
    false_alarms: float = Field(
        default=0.05,
        gt=0,
        lt=0.5,
        description="the chance of any false alarm, over all columns and all of a model's batches",
    )
    min_shift: float = Field(
        default=0.2, gt=0, description="the smallest shift that matters, in standard deviations"
    )


class ComparisonSettings(AlarmSettings):
    group: str | None = Field(
        default=None, description="the column whose rows belong together (default: found)"
    )
    time: str | None = Field(
        default=None, description="the column that orders rows in time (default: found)"
    )
    independent: bool = Field(default=False, description="take every row as independent")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.independent and (self.group or self.time):
            raise ValueError("independent contradicts group and time: give one only")
        return self


class VerdictSettings(AlarmSettings):
    tolerance: float = Field(
        default=0.1, gt=0, description="the rise in loss that is harmful, as a share"
    )


class AuditSettings(Settings):
    audit: tuple[str, ...] = Field(
        default=(),
        description="a column, such as sex or age, by whose groups to compare errors and decisions",
    )


class BatchCheckSettings(VerdictSettings, AuditSettings):
    id: tuple[str, ...] = Field(
        default=(),
        description="a column that joins delayed labels to rows (default: the only identifier)",
    )


class LifecycleInputSettings(Settings):
    """What a life cycle needs to join a batch, delayed labels and the archive."""

    target: str
    register_as: str
    id: tuple[str, ...]
    named_columns: tuple[str, ...]
    digest: str


class ChallengeSettings(SeedSettings):
    """Which rows a challenger is trained on, and which are held out to compare it on."""

    group: str | None
    time: str | None
    span: tuple[float, str] | None
    holdout: float


class ClusterSearchSettings(SeedSettings):
    k: int | None = Field(
        default=None, ge=2, le=100, description="the number of clusters (default: found)"
    )
    max_k: int | None = Field(
        default=None,
        ge=2,
        le=100,
        description=f"the most clusters to look for (default: {DEFAULT_MAX_K})",
    )
    method: ClusterMethod | None = Field(
        default=None, description="how to cluster (default: the one that separates best)"
    )

    @model_validator(mode="after")
    def _k_is_given_or_sought(self) -> Self:
        if self.k and self.max_k:
            raise ValueError("max_k has no effect when k is given. Leave one of them out")
        return self


class BasketSettings(ColumnSettings):
    basket: str | None = Field(
        default=None, description="the column that says which basket a row belongs to"
    )
    item: str | None = Field(default=None, description="the column that names the item")
    item_separator: str | None = Field(
        default=None, min_length=1, description="what parts the items, when a cell lists several"
    )
    bins: int | None = Field(
        default=None,
        ge=2,
        le=100,
        description=f"the ranges that a number is cut into (default: {DEFAULT_BINS})",
    )

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if not self.item and (self.basket or self.item_separator):
            raise ValueError("basket and item_separator need item, the column that names the items")
        if self.item and not (self.basket or self.item_separator):
            raise ValueError("item needs basket, or item_separator if a cell lists a whole basket")
        if self.item and (self.bins or self.drop or self.keep):
            raise ValueError("bins, drop and keep have no effect with item. Leave them out")
        return self


class RuleSearchSettings(Settings):
    min_support: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description=f"a rule's least share of baskets (default: {DEFAULT_SUPPORT}, if workable)",
    )
    min_confidence: float = Field(
        default=0.1, ge=0, le=1, description="how often the consequent must follow the antecedent"
    )
    max_length: int | None = Field(
        default=None,
        ge=2,
        description=f"the most items in a rule (default: {DEFAULT_LENGTH}; any, with min_support)",
    )
    significance: float = Field(
        default=0.05, gt=0, lt=1, description="the accepted chance that any rule at all is false"
    )
