"""Typed rows to the columns that `predict` writes, a batch at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.predict import PredictSettings
from outfold.data.table import Table
from outfold.serving.inputs import InputCheck
from outfold.serving.ranges import limited
from outfold.serving.routing import Routed, routes


class Scorer:
    """Scores the batches of one table, and gathers what it noticed in them."""

    def __init__(self, model: Any, settings: PredictSettings) -> None:
        if model.target is None and (settings.interval or settings.reasons):
            raise InputError("A cluster model has no intervals or reasons. Leave those out.")
        if settings.threshold and (model.target is None or model.target.positive is None):
            raise InputError(
                "threshold needs a model of two classes. Leave it out; with more classes, train "
                "with costs."
            )
        self._model, self._settings = model, settings
        # A threshold speaks of the main target alone.
        self._further = settings.model_copy(update={"threshold": None})
        self._check = InputCheck(model.columns, model.all_ranges)

    def score(self, table: Table) -> pd.DataFrame:
        passed = table.find(self._settings.id, "--id") if self._settings.id else None
        self._check.add(table)
        columns = {
            prefix + name: values
            for prefix, part in self._model.by_prefix.items()
            for name, values in _by_period(
                part, table.frame, self._further if prefix else self._settings
            ).items()
        }
        if passed in columns:
            raise InputError(f"The output has a column {passed!r} of its own. Rename yours.")
        identifiers = {passed: table.raw(passed).array} if passed else {}
        return pd.DataFrame(identifiers | columns)

    @property
    def rows(self) -> int:
        return self._check.rows

    @property
    def findings(self) -> list[Finding]:
        return self._check.findings


def _by_period(model: Any, frame: pd.DataFrame, settings: PredictSettings) -> dict[str, Any]:
    parts = [(_predicted(part, rows, settings), rows.index) for part, rows in routes(model, frame)]
    if len(parts) == 1:
        return parts[0][0]
    joined = pd.concat([pd.DataFrame(columns).set_axis(index) for columns, index in parts])
    return {name: column.array for name, column in joined.sort_index().items()}


def _predicted(model: Any, frame: pd.DataFrame, settings: PredictSettings) -> dict[str, Any]:
    target, given = model.target, frame[list(model.predictor.columns)]
    features = limited(model.ranges, given)
    if target is None:
        return {"cluster": model.predictor.assign(features)}
    predictions = model.predictor.predict(features)
    if target.classes:
        decided = model.predictor.decide(predictions)
        if settings.threshold:
            above = predictions[:, target.positive] > settings.threshold
            decided = np.where(above, target.positive, 1 - target.positive)
        labels = pd.Series(target.classes).array.take(decided)
        names = [f"probability_{label}" for label in target.classes]
        columns = {"prediction": labels} | dict(zip(names, np.transpose(predictions), strict=True))
    else:
        columns = {"prediction": predictions[:, 0]}
    if settings.interval:
        if model.conformal is None:
            raise InputError(f"A {target.task} model has no intervals. Leave out interval.")
        columns |= model.conformal.columns(features, predictions, settings.interval)
    if settings.reasons:
        from outfold.analysis.explanation.reasons import reason_columns

        # A reason shows the value that was given, and the effect of the one that was scored.
        predictor = model.predictor
        if not features.equals(given):
            predictor = Routed(replace(model, same_period=None))
        columns |= reason_columns(predictor, model.background, given, target, settings.reasons)
    return columns
