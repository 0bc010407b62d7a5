"""What the search tries, and its outcome in a form that a later run can repeat."""

from dataclasses import dataclass, field
from typing import Any

from outfold.core.arrays import Floats
from outfold.core.storage import storable


@storable("candidate")
@dataclass(frozen=True)
class Candidate:
    """A model family with its hyperparameters and its preprocessing."""

    name: str
    family: str
    parameters: dict[str, Any] = field(default_factory=dict)
    imputer: str = "simple"
    # Whether skew is reduced: a skewed target's by Box-Cox, and a linear family's features'.
    transformed: bool = False
    selector: str | None = None
    # How many of the user's columns to keep. The family's stages are repeated for each count.
    counts: tuple[int, ...] = ()
    # Whether training rows are weighted to resemble the batch given with `against`.
    reweighted: bool = False
    max_stages: int | None = None
    # The kinds of generated features to add, for a family that takes the trees view.
    generated: tuple[str, ...] = ()
    # Whether only a budget adds it to the plan.
    for_budget: bool = False
    # A budget multiplies the seeds that the delivered model averages by this.
    bags: int = 1
    # Whether its features keep the targets of single rows.
    holds_rows: bool = False


@storable("ensemble_member")
@dataclass(frozen=True)
class EnsembleMember:
    candidate: Candidate
    # The chosen point on the candidate's path, such as a penalty or a number of boosting rounds.
    stage: int
    weight: float
    # How many fits with different seeds are averaged.
    seeds: int


@storable("recipe")
@dataclass(frozen=True)
class Recipe:
    """All that model selection chose. `--refit` fits it again without a search."""

    metric: str
    members: tuple[EnsembleMember, ...]
    # Added to the ensemble's margins.
    offset: float
    # How classes are decided: see `metrics.decide`.
    payoff: Floats | None
    # What each decision costs, if the user said.
    costs: Floats | None = None
