"""What a model family has to provide, and the training data that it is given."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem_types.base import Loss
from outfold.core.problem_types.regression import SQUARED_ERROR

# The matrix that a family takes. trees: missing values and category codes left in. dense: imputed,
# standardised and one-hot encoded. unskewed: dense, with right-skewed columns made symmetric.
# frame: no matrix. `fit` gets the `Problem`, a seed and threads, and predicts from typed rows.
View = Literal["trees", "dense", "unskewed", "frame"]


@dataclass(frozen=True)
class TrainingData:
    """Training rows as a family sees them. It never sees held-out ones."""

    x: Floats
    # Class positions, with every class present; or numbers with mean 0 and variance 1. Under a
    # deviance their mean is 1, and the family predicts the logarithm.
    y: Floats
    # 0 when y holds numbers.
    classes: int
    weights: Floats
    seed: int = 0
    # Columns of category codes, in the trees view.
    categorical: tuple[int, ...] = ()
    # What to minimise for numbers, if the family can. Classes are fitted by log loss.
    loss: Loss = SQUARED_ERROR
    threads: int = 1
    # For ranking: each row's query, and its relevance before y was centred within the query.
    queries: Ints | None = None
    relevance: Floats | None = None
    # By column: 1 where the fit must never fall, and -1 where it must never rise. For two classes,
    # that is the probability of the second.
    signs: Mapping[int, int] = field(default_factory=dict)
    # The column of `Problem.time`, in the trees view.
    time: int | None = None

    @property
    def y_matrix(self) -> Floats:
        """One indicator column for each class, or the numbers as one column."""
        return np.eye(self.classes)[self.y] if self.classes else self.y[:, None]

    @property
    def mean(self) -> Floats:
        """The prediction that ignores every feature."""
        if self.classes:
            return np.bincount(self.y, self.weights, self.classes) / self.weights.sum()
        return np.array([np.average(self.y, weights=self.weights)])

    @property
    def constant(self) -> Floats:
        """What a model that ignores every feature gives: `mean`, on the scale of a log link."""
        return self.mean if self.classes else self.loss.link(self.mean)

    @property
    def constraints(self) -> list[int] | None:
        """`signs` as LightGBM and scikit-learn take them."""
        return [self.signs.get(at, 0) for at in range(self.x.shape[1])] if self.signs else None

    def narrowed(self, columns: Ints) -> Self:
        categorical = np.flatnonzero(np.isin(columns, self.categorical))
        signs = {at: self.signs[old] for at, old in enumerate(columns) if old in self.signs}
        return replace(
            self,
            x=self.x[:, columns],
            categorical=tuple(categorical.tolist()),
            signs=signs,
            time=None,
        )


class FittedModel(Protocol):
    """A storable dataclass."""

    def predict(self, x: Floats) -> Floats:
        """A probability for each class, or one column of numbers."""


@dataclass(frozen=True)
class ModelFamily:
    name: str
    view: View
    # Called with TrainingData and a candidate's hyperparameters. It yields its stages: models from
    # the simplest to the most flexible, such as a regularisation path or more and more boosting
    # rounds. The search picks one. Their number and meaning must not depend on the rows.
    fit: Callable[..., Iterator[FittedModel]]
    # Rough seconds of one core for a million cells (rows x columns x outputs).
    cost: float
    # The hyperparameters of each candidate, by the suffix of its name.
    candidates: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"": {}})
    # For a budget to spend: hyperparameters that are slower and mostly better.
    patient: Mapping[str, Any] = field(default_factory=dict)
    # The values that a random search draws from.
    search_space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    predicts: tuple[Literal["classes", "numbers"], ...] = ("classes", "numbers")
    # Whether it minimises a deviance. Other families fit counts and amounts by squared error.
    log_link: bool = False
    # Whether its fit of numbers may miss their mean, as a robust one does. It is then corrected.
    biased: bool = False
    # Whether its fit and its update keep `TrainingData.signs`.
    monotone: bool = False
    # A longer table is sampled down to this.
    max_rows: int = 200_000
    # Whether it only indexes rows of `x`, so that a long table's matrix need never be whole.
    reads_blocks: bool = False
    # Hyperparameters for a final fit on many more rows than the search used. Called with the chosen
    # stage, the ratio of the rows, the rows, columns and classes, and the candidate's parameters.
    scale_up: Callable[..., Mapping[str, Any]] | None = None
    # Whether a person can read the fitted model.
    simple: bool = False
    # Whether the fitted model is the training rows. Such a family is tried only when it is named.
    holds_rows: bool = False
    # Whether racing may drop it, or drop others for being worse than it.
    races: bool = True
    # Given the pilot fold's model in the main process, why the candidate cannot be delivered.
    fault: Callable[[Any], str | None] | None = None
    # Whether later stages cost so much that they are fitted only while they help.
    early_stopping: bool = False
    # The most stages worth trying on a table of these rows, columns and classes.
    max_stages: Callable[[int, int, int], int] | None = None
    # How many fits with different seeds the delivered model averages.
    seeds: int = 1
    # For incremental learning. Called with what the family fitted, the batch's TrainingData,
    # their share of all rows so far, and the candidate's parameters.
    update: Callable[..., FittedModel] | None = None
