"""What a problem type provides, so that no other module has to ask which one it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.core.settings.data import Task

Label = str | int | float | bool

# What is done beyond fitting and scoring. A problem type may go without any of these.
Analysis = Literal[
    "prediction_intervals",
    "learning_curve",
    # Errors, explanations, diagnostics and the drift reference of a fitted model.
    "model_review",
    # A second model, for rows from within the training period.
    "same_period_model",
    "target_transform",
    "incremental_update",
    "run_comparison",
    "further_targets",
]
ALL_ANALYSES: frozenset[Analysis] = frozenset(get_args(Analysis))


class Loss(ABC):
    """What a fit minimises, and its link function.

    Predictions have a row for each row, and a column for each output. Margins are predictions on
    the scale of the link, such as log odds: the scale on which an ensemble adds up its members.
    """

    name: str
    # What reports call `as_score` of its mean.
    label: str
    # Whether stacking by Newton's method minimises this very loss, or only a smooth stand-in.
    smooth = True
    # How many times as firmly as usual stacking holds the members' weights to be equal.
    stacking_prior = 1.0

    @abstractmethod
    def per_row(self, y: Floats, predictions: Floats) -> Floats: ...

    @abstractmethod
    def link(self, predictions: Floats) -> Floats: ...

    @abstractmethod
    def inverse_link(self, margins: Floats) -> Floats: ...

    @abstractmethod
    def baseline(self, y: Floats, weights: Floats, outputs: int) -> Floats:
        """The margins of the best prediction that ignores every feature."""

    @abstractmethod
    def derivatives(
        self, members: Floats, y: Floats, predictions: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the negative log likelihood in an ensemble's weights.

        `members` is members x rows x margins, and `predictions` are the ensemble's.
        """

    def margin_scale(self, y: Floats, predictions: Floats) -> float:
        """A change of margin that matters, as the first step of a search without derivatives."""
        return 1.0

    def as_score(self, mean: float) -> float:
        return mean

    def balancing_offset(self, y: Floats, margins: Floats, weights: Floats) -> float:
        """What to add to an ensemble's margins, so that the link does not change their total."""
        return 0.0


@dataclass(frozen=True)
class ProblemType:
    name: Task
    # What the target holds, for messages.
    holds: str
    # Whether the target is coded as class positions, rather than kept as numbers.
    has_classes: bool
    loss: Loss
    # The first is the default.
    metrics: tuple[Metric, ...]
    # What `predict` writes, given the predictions, the classes and the rule that decides one.
    output_columns: Callable[[Floats, tuple[Label, ...], Callable[[Floats], Ints]], dict[str, Any]]
    analyses: frozenset[Analysis] = ALL_ANALYSES
    # The metrics that another loss serves better.
    loss_by_metric: Mapping[str, Loss] = field(default_factory=dict)
    # Whether rows are compared only within their query, which `--group` names.
    has_queries: bool = False
    # Whether the target has just two classes, of which one is the positive class.
    has_positive_class: bool = False
    # Given a `Target`, this type with that target's parameters, such as Tweedie's power.
    variant: Callable[[Any], "ProblemType"] | None = None

    def supports(self, analysis: Analysis) -> bool:
        return analysis in self.analyses

    def loss_for(self, metric: str) -> Loss:
        return self.loss_by_metric.get(metric, self.loss)
