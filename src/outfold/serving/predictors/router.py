"""One target's model for the headline case, and routes for rows that are a different case.

Such rows lie within the training period, or are of known or of new entities. Each route has a
score, intervals and a drift reference of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import Reference
from outfold.analysis.explanation.conformal import ConformalPredictor
from outfold.analysis.predictor import MAIN, SAME_PERIOD
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Score
from outfold.core.problem import Problem
from outfold.core.settings.serving import OutputSettings
from outfold.core.storage import formerly_stored, storable
from outfold.learn.incremental import Update, can_update, score_batch
from outfold.learn.resampling.entities import Entities, hashed_id, hashed_ids, id_text
from outfold.learn.resampling.period import Period
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import TrainingRange


@storable("calibration")
@dataclass(frozen=True)
class Calibration:
    """How the main model does on a route's rows, for a route that needs no model of its own."""

    score: Score
    conformal: ConformalPredictor | None
    reference: Reference | None

    def applied(self, main: TargetModel) -> TargetModel:
        return replace(main, score=self.score, conformal=self.conformal, reference=self.reference)


@storable("route")
@dataclass(frozen=True)
class Route:
    name: str
    # A row must meet all of these.
    conditions: tuple[Period | Entities, ...]
    model: TargetModel | Calibration

    @property
    def ids(self) -> list[str]:
        """The columns in which its rows hold a known entity, which its own model takes hashed."""
        if isinstance(self.model, Calibration):
            return []
        return [
            each.column for each in self.conditions if isinstance(each, Entities) and each.known
        ]


@storable("router")
@dataclass(frozen=True)
class Router:
    main: TargetModel
    # A row takes the first that it can, and otherwise goes to the main model.
    routes: tuple[Route, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """An ID that only the routes read may be absent: the rows are then of new entities."""
        ids = {name for route in self.routes for name in route.ids}
        names = [
            name for route in self.routes for each in route.conditions for name in each.columns
        ]
        names += [name for part in self.parts.values() for name in part.columns]
        return tuple(dict.fromkeys((*self.main.columns, *(n for n in names if n not in ids))))

    @property
    def ranges(self) -> dict[str, TrainingRange]:
        return dict(pair for part in reversed(self.parts.values()) for pair in part.ranges.items())

    @cached_property
    def parts(self) -> dict[str, TargetModel]:
        models = {route.name: route.model for route in self.routes}
        return {MAIN: self.main} | {
            name: model.applied(self.main) if isinstance(model, Calibration) else model
            for name, model in models.items()
        }

    def route(self, features: pd.DataFrame) -> dict[str, Ints]:
        left, taken = np.ones(len(features), bool), {}
        for route in self.routes:
            taken[route.name] = left & np.all(
                [each.holds(features) for each in route.conditions], 0
            )
            left &= ~taken[route.name]
        used = {name: np.flatnonzero(rows) for name, rows in ({MAIN: left} | taken).items()}
        return {name: rows for name, rows in used.items() if len(rows)} or self.main.route(features)

    def predict(self, features: pd.DataFrame) -> Floats:
        predictions = np.empty((len(features), self.main.target.outputs))
        for name, rows in self.route(features).items():
            predictions[rows] = self.parts[name].predict(self._typed(name, features.take(rows)))
        return predictions

    def output_columns(self, features: pd.DataFrame, settings: OutputSettings) -> dict[str, Any]:
        frames = []
        for name, rows in self.route(features).items():
            given = features.take(rows)
            columns = self.parts[name].output_columns(self._typed(name, given), settings)
            for ids in self._ids(name):
                columns |= _reasons_with_ids(columns, given[ids])
            frames.append(pd.DataFrame(columns, rows))
        return {name: column.array for name, column in pd.concat(frames).sort_index().items()}

    def update(self, batch: Problem, seed: int) -> tuple[Self, Update]:
        """The main model learns every row, and a route's model its own."""
        main, learnt = self.main.update(batch, seed)
        taken, routes = self.route(batch.features), []
        for route in self.routes:
            model = route.model
            if route.name in taken and isinstance(model, TargetModel) and can_update(model.recipe):
                own = replace(batch, features=self._typed(route.name, batch.features))
                model = model.update(own.take(taken[route.name]), seed)[0]
            routes.append(replace(route, model=model))
        score = score_batch(self.main.recipe, batch, self.predict(batch.features))
        return replace(self, main=main, routes=tuple(routes)), replace(learnt, score=score)

    def _ids(self, part: str) -> list[str]:
        return [name for route in self.routes if route.name == part for name in route.ids]

    def _typed(self, part: str, features: pd.DataFrame) -> pd.DataFrame:
        return features.assign(**{name: hashed_ids(features[name]) for name in self._ids(part)})


def _reasons_with_ids(columns: dict[str, Any], ids: pd.Series) -> dict[str, Any]:
    """A reason quotes the ID as it was given, and not its hash."""

    def restored(reason: str, given: object) -> str:
        return reason.replace(hashed_id(given), id_text(given))

    reasons = (name for name in columns if name.startswith("reason_"))
    return {name: np.array([*map(restored, columns[name], ids)], object) for name in reasons}


@formerly_stored("period_router")
def _from_period_router(later: TargetModel, period: Period, within: TargetModel) -> Router:
    return Router(later, (Route(SAME_PERIOD, (period,), within),))
