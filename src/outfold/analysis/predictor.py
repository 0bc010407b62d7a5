"""The predictor seam: what scoring, monitoring and updating may ask of any delivered model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from outfold.core.arrays import Ints
from outfold.core.metrics import Score
from outfold.core.problem import Predictor, Problem, Target
from outfold.core.settings.serving import OutputSettings

if TYPE_CHECKING:  # slow to import, and a cluster model needs none of them
    from outfold.analysis.drift.reference import Reference
    from outfold.learn.candidate import Recipe
    from outfold.learn.incremental import Update

# Names of parts: the main target's model, and its routes for rows of another case.
MAIN, SAME_PERIOD = "main", "same_period"
KNOWN_ENTITIES, NEW_ENTITIES = "known_entities", "new_entities"
PART_ROWS = {
    SAME_PERIOD: "rows from within the training period",
    KNOWN_ENTITIES: "rows of known entities",
    NEW_ENTITIES: "rows of new entities",
}


class Part(Predictor, Protocol):
    """One target's fitted model, within a predictor."""

    @property
    def target(self) -> Target: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    @property
    def recipe(self) -> "Recipe": ...
    @property
    def score(self) -> Score: ...
    @property
    def reference(self) -> "Reference | None": ...


class ServedPredictor(Predictor, Protocol):
    """Typed rows in. `predict` gives the numbers behind the main target's output columns."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table must have."""

    @property
    def ranges(self) -> Mapping[str, Any]:
        """The `TrainingRange` of each number and date column."""

    @property
    def parts(self) -> Mapping[str, Part]:
        """By name, with `MAIN` first. A cluster model has none."""

    def route(self, features: pd.DataFrame) -> Mapping[str, Ints]:
        """By the name of each part that predicts the main target for some rows, their positions."""

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        """What `outfold predict` writes."""

    def update(self, batch: Problem, seed: int) -> tuple["ServedPredictor", "Update"]:
        """A predictor that has also learnt from the batch, and how the old one scored on it."""
