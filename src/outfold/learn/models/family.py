"""What a model family has to provide."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from outfold.core.arrays import Floats, Ints

# trees: gaps and category codes left in. dense: imputed, standardised and one-hot.
# evened: dense, with long tails drawn in.
View = Literal["trees", "dense", "unskewed"]


@dataclass(frozen=True)
class TrainingData:
    """Training rows as a family sees them. It never sees held-out ones."""

    x: Floats
    # Class positions, with every class present; or numbers with mean 0 and variance 1.
    y: Floats
    # 0 when y holds numbers.
    classes: int
    weights: Floats
    seed: int = 0
    # Columns of category codes, in the trees view.
    categorical: tuple[int, ...] = ()
    # Whether errors count by their size rather than its square.
    absolute: bool = False
    threads: int = 1
    # For ranking: each row's query, and its relevance before y was centred within the query.
    queries: Ints | None = None
    relevance: Floats | None = None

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

    def narrowed(self, columns: Ints) -> Self:
        categorical = np.flatnonzero(np.isin(columns, self.categorical))
        return replace(self, x=self.x[:, columns], categorical=tuple(categorical.tolist()))


class FittedModel(Protocol):
    """A storable dataclass."""

    def predict(self, x: Floats) -> Floats:
        """A probability for each class, or one column of numbers."""


@dataclass(frozen=True)
class ModelFamily:
    name: str
    view: View
    # Called with Rows and a candidate's parameters. It yields its stages: models from the simplest
    # to the most flexible, such as a path of penalties or of rounds. The search picks one. How
    # many it yields, and what each means, must not depend on the rows.
    fit: Callable[..., Iterator[FittedModel]]
    # Rough seconds of one core for a million cells (rows x columns x outputs).
    cost: float
    # The parameters of each candidate, by the suffix of its name.
    candidates: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"": {}})
    # For a budget to spend: parameters that are slower and mostly better, then values to draw from.
    patient: Mapping[str, Any] = field(default_factory=dict)
    search_space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    predicts: tuple[Literal["classes", "numbers"], ...] = ("classes", "numbers")
    # A longer table is sampled down to this.
    max_rows: int = 200_000
    # Whether a person can read the fitted model.
    simple: bool = False
    # Whether the fitted model is the training rows. Such a family is tried only when it is named.
    holds_rows: bool = False
    # Whether later stages cost so much that they are fitted only while they help.
    early_stopping: bool = False
    # The most stages worth trying on a table of these rows, columns and classes.
    max_stages: Callable[[int, int, int], int] | None = None
    # How many fits with different seeds the delivered model averages.
    seeds: int = 1
    # For a family that can learn a batch at a time. Called with what it fitted, the batch's Rows,
    # their share of all rows so far, and the candidate's parameters.
    update: Callable[..., FittedModel] | None = None
