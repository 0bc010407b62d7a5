"""The default portfolio: which candidates earn their time on a table of a given shape."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from outfold.core.problem import Problem
from outfold.learn.models.target_transform import box_cox_power

# The limits in this file keep a default run to tens of seconds on two cores.
# A wide table is screened down to this many columns, for the families that are slow on more.
SCREENED_COLUMNS = 60
_LARGE_CELLS = 8_000_000
# Enough rows to tell how many have missing values, and how skewed the target is.
_ROWS_FOR_MISSING, _ROWS_FOR_SKEW = 5000, 100_000

# Fast enough to be fitted with each kind of preprocessing, which shows what each is worth.
PREPROCESSING_PROBE = "linear"
# Dependable and fast: they stand for all where every variant of all would take too long.
REPRESENTATIVES = ("linear", "boosting")
# These take a skewed target after a Box-Cox transform. The rest take it as it is, for diversity.
ON_TRANSFORMED_TARGET = (
    "additive",
    "gaussian_process",
    "neural",
    "boosting:arithmetic",
    "boosting:shallow",
    "linear_boosting",
)
# This is also tried with generated features, if any pass the screen: their kinds, and the
# hyperparameters that suit them. Crosses are many and alike, which randomised splits bear better.
FOR_GENERATED_FEATURES = "boosting"
_FEW = ("labels", "coordinates", "group_means", "random_effects")
_DEEP = {"num_leaves": 40, "min_data_in_leaf": 5, "max_bin": 127, "pace": 1.2}
_RANDOM = {"num_leaves": 40, "lambda_l2": 10.0, "max_bin": 63, "extra_trees": True}
GENERATED_VARIANTS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "generated": (_FEW, _DEEP | {"feature_fraction": 0.35}),
    "crosses": ((*_FEW, "crosses"), _RANDOM | {"ordered_levels": True}),
}
# With `store_rows`: crosses whose cells may be single rows.
ROW_VARIANT: tuple[tuple[str, ...], dict[str, Any]] = (
    (*_FEW, "rare_crosses"),
    GENERATED_VARIANTS["crosses"][1],
)
# With fewer rows the screen passes nothing. With more, the added columns take too much memory.
_GENERATION_ROWS = range(300, 1_000_001)


@dataclass(frozen=True)
class TableShape:
    rows: int
    columns: int
    classes: int
    # The share of rows with a missing number.
    incomplete: float
    skewed_target: bool
    follows_time: bool = False
    # A count or an amount that is 0 in most rows.
    sparse_target: bool = False

    @classmethod
    def of(cls, problem: Problem) -> Self:
        rows = len(problem)
        numbers = problem.features[:: 1 + rows // _ROWS_FOR_MISSING].select_dtypes("number")
        return cls(
            rows,
            problem.features.shape[1],
            len(problem.target.classes),
            float(numbers.isna().any(axis=1).mean()),
            problem.target.type.supports("target_transform")
            and box_cox_power(problem.y[:: 1 + rows // _ROWS_FOR_SKEW]) != 1,
            problem.time is not None,
            bool(problem.target.deviance and 2 * np.count_nonzero(problem.y) < rows),
        )

    @property
    def cells(self) -> int:
        return self.rows * self.columns * (self.classes if self.classes > 2 else 1)

    @property
    def large(self) -> bool:
        return self.cells > _LARGE_CELLS

    @property
    def suits_generation(self) -> bool:
        return self.rows in _GENERATION_ROWS and not self.large

    @property
    def wide(self) -> bool:
        return self.columns > 300 or self.columns > max(self.rows, SCREENED_COLUMNS)


def default_portfolio(shape: TableShape) -> list[str]:
    """The most dependable first, so that a short budget is spent on those."""
    network = "neural" if shape.rows <= 5000 else "neural:gentle"
    if shape.large:
        return ["linear", "boosting", network]
    if shape.sparse_target:
        # Families without a log link, and searches for interactions, would fit its noise.
        return ["linear", "boosting", "additive", network, "boosting:shallow"]
    names = ["linear", "boosting", "boosting:arithmetic", network, "additive"]
    if shape.rows <= 100_000:
        names += ["gaussian_process"]
    if shape.cells <= 300_000:
        names += ["boosting:shallow", "forest:random"]
    if shape.cells <= 60_000:
        names += ["boosting:random", "linear_boosting"]
    return names + ["lda"] * bool(shape.classes)


def budget_portfolio(shape: TableShape) -> list[str]:
    """What a budget adds, if the default portfolio lacks it."""
    if shape.wide:
        return []
    names = ["boosting:shallow", "neural", "neural:gentle", "boosting:random"]
    if shape.rows <= 50_000:
        names += ["forest:random", "linear_boosting", "lasso", "svm"]
    return names
