"""What is tried, and the outcome of the search that a later run can repeat."""

from dataclasses import dataclass, field
from typing import Any

from outfold.core.arrays import Floats
from outfold.core.storage import storable


@storable
@dataclass(frozen=True)
class Candidate:
    name: str
    family: str
    parameters: dict[str, Any] = field(default_factory=dict)
    imputer: str = "simple"
    # Whether long tails are drawn in: the features' for a linear family, and the target's.
    transformed: bool = False
    selector: str | None = None
    # How many of the user's columns to keep. The family's stages are repeated for each count.
    counts: tuple[int, ...] = ()
    # Whether training rows are weighted to resemble the batch given with `against`.
    reweighted: bool = False
    max_stages: int | None = None


@storable
@dataclass(frozen=True)
class EnsembleMember:
    candidate: Candidate
    stage: int
    weight: float
    seeds: int


@storable
@dataclass(frozen=True)
class Recipe:
    metric: str
    members: tuple[EnsembleMember, ...]
    offset: float
    # How classes are decided: see `metrics.decide`.
    payoff: Floats | None
