"""The settings of cross-validation, feature selection and the search for a model."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from outfold.core.settings.base import SeedSettings

# Each level has a model of its own. This allows every fifth percentile, and two far tails.
_MAX_LEVELS = 21

SelectorName = Literal[
    "significance",
    "impurity",
    "l1",
    "redundancy",
    "aic",
    "bic",
    "wrapper",
    "components",
    "structural_risk",
]


class FoldSettings(SeedSettings):
    """How rows are held out, so that the score speaks for the rows that the model will meet."""

    group: str | None = Field(
        default=None, description="a column of people, shops or the like: score on new ones"
    )
    time: str | None = Field(
        default=None, description="a column of dates or numbered periods: score on later ones"
    )
    gap: float | None = Field(
        default=None,
        ge=0,
        description="time left out before each fold, in days for dates and otherwise in the time "
        "column's units (default: 1% of the distinct times)",
    )
    coordinates: tuple[str, ...] = Field(
        default=(), description="two columns that place each row on a map: score on new areas"
    )
    independent: bool = Field(
        default=False, description="use random folds, and do not look for dependent rows"
    )
    folds: int | None = Field(
        default=None, ge=2, le=100, description="the number of folds (default: 5)"
    )

    @property
    def reserved(self) -> tuple[str, ...]:
        """Columns that must not be features. Time and place still say something of a new row."""
        return () if self.group is None else (self.group,)

    @property
    def structure(self) -> tuple[str, ...]:
        """Every column that these settings name."""
        return tuple(n for n in (self.group, self.time, *self.coordinates) if n is not None)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.independent and self.structure:
            raise ValueError("independent contradicts group, time and coordinates: give one only")
        if self.coordinates and (self.group is not None or self.time is not None):
            raise ValueError("coordinates cannot be combined with group or time: give one only")
        if len(self.coordinates) not in (0, 2):
            raise ValueError("coordinates takes two columns, such as longitude and latitude")
        if len(set(self.structure)) < len(self.structure):
            raise ValueError("group, time and coordinates must name different columns")
        if self.gap is not None and self.time is None:
            raise ValueError("gap has no effect without time: name the time column too")
        return self


class SearchSettings(SeedSettings):
    selector: SelectorName | None = Field(
        default=None, description="how to select features (default: chosen for the table)"
    )
    fewest_features: bool = Field(
        default=False,
        description="deliver the fewest features that score within one standard error of the best",
    )
    metric: str | None = Field(
        default=None,
        description="what to judge by: log_loss, roc_auc, average_precision, accuracy, "
        "balanced_accuracy, f1, brier or cost; rmse, mae or r2; poisson, gamma or tweedie, "
        "which is then fitted too; pinball, for quantiles; or module:function "
        "(default: log_loss or rmse, and cost with --costs)",
    )
    quantiles: tuple[float, ...] = Field(
        default=(), description="levels between 0 and 1 whose quantiles of --target to predict"
    )
    increasing: tuple[str, ...] = Field(
        default=(), description="a column in which the prediction of --target must never fall"
    )
    decreasing: tuple[str, ...] = Field(
        default=(), description="a column in which the prediction of --target must never rise"
    )
    models: tuple[str, ...] = Field(
        default=(),
        description="the families to try, such as linear,boosting,forest, and any module:function "
        "that returns a scikit-learn estimator (default: a portfolio)",
    )
    store_rows: bool = Field(
        default=False,
        description="let the model keep single rows' targets, which helps where rows or rare "
        "combinations of levels recur",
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

    @field_validator("quantiles")
    @classmethod
    def _ascending_levels(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        if not all(0 < level < 1 for level in levels) or len(set(levels)) > _MAX_LEVELS:
            raise ValueError(
                f"quantiles takes up to {_MAX_LEVELS} levels above 0 and below 1, such as 0.1,0.9 "
                "for the 10th and 90th percentiles."
            )
        return tuple(sorted(set(levels)))


class RecheckSettings(SearchSettings):
    recheck: Literal["nested", "bootstrap"] | None = Field(
        default=None, description="check the score by repeating the whole search, which is slow"
    )
