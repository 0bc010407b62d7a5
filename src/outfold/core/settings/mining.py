"""The settings of the two flows that have no target: clusters and association rules."""

from typing import Literal, Self

from pydantic import Field, model_validator

from outfold.core.settings.base import SeedSettings, Settings
from outfold.core.settings.reading import ReadSettings
from outfold.core.settings.runs import RunSettings
from outfold.core.settings.target import ColumnSettings

ClusterMethod = Literal["kmeans", "kmedians", "mixture", "som"]

# These apply only when other settings are left out, so their fields default to None.
DEFAULT_MAX_K = 10
DEFAULT_BINS = 4
DEFAULT_SUPPORT = 0.01
DEFAULT_LENGTH = 4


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


class ClusterSettings(RunSettings, ClusterSearchSettings, ColumnSettings, ReadSettings):
    data: str = Field(description="the table whose rows are to be clustered")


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


class RulesSettings(RunSettings, RuleSearchSettings, BasketSettings, ReadSettings):
    data: str = Field(description="a table of baskets and items, or any ordinary table")
