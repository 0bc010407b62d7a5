"""The main target's predictor, with a model for each further target that `--also` names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import pandas as pd

from outfold.analysis.predictor import MAIN, Part, ServedPredictor
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.settings.serving import OutputSettings
from outfold.core.storage import storable
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import TrainingRange


@storable("multi_target")
@dataclass(frozen=True)
class MultiTarget:
    main: ServedPredictor
    further: tuple[TargetModel, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        names = (name for each in (self.main, *self.further) for name in each.columns)
        return tuple(dict.fromkeys(names))

    @property
    def ranges(self) -> dict[str, TrainingRange]:
        return dict(pair for each in (*self.further, self.main) for pair in each.ranges.items())

    @property
    def parts(self) -> dict[str, Part]:
        """One part for each target, and then the main target's other parts."""
        further = {f"also_{number}": each for number, each in enumerate(self.further, 1)}
        return {MAIN: self.main.parts[MAIN], **further, **self.main.parts}

    def route(self, features: pd.DataFrame) -> Mapping[str, Ints]:
        return self.main.route(features)

    def predict(self, features: pd.DataFrame) -> Floats:
        return self.main.predict(features)

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        # A threshold applies to the main target alone.
        others = settings.model_copy(update={"threshold": None})
        return self.main.output_columns(features, settings) | {
            f"{each.target.name}_{name}": values
            for each in self.further
            for name, values in each.output_columns(features, others).items()
        }

    def update(self, batch: Problem, seed: int) -> NoReturn:
        raise InputError("Only a model of one target can be updated. Fit it again on all rows.")
