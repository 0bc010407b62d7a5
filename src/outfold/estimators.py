"""The engine as plain scikit-learn estimators, without Prefect or MLflow."""

import time
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from outfold.arrays import Floats
from outfold.engine.pool import InlinePool, LocalPool
from outfold.engine.run import train_model
from outfold.errors import InputError
from outfold.problem import Problem, Target
from outfold.resampling.plan import make_folds
from outfold.settings.engine import EngineSettings
from outfold.settings.folds import FoldSettings
from outfold.settings.target import ColumnSettings
from outfold.tables.reading import read_table
from outfold.tables.schema import Schema
from outfold.tables.targets import usable_features


class _Engine(BaseEstimator):
    def __init__(
        self,
        *,
        metric: str | None = None,
        models: tuple[str, ...] = (),
        budget: float | None = None,
        folds: int | None = None,
        cores: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.models = models
        self.budget = budget
        self.folds = folds
        self.cores = cores
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, y: Floats, target: Target, sample_weight: Any) -> Self:
        deadline = None if self.budget is None else time.monotonic() + self.budget
        self.schema_: Schema | None = None
        features = self._features(X, reset=True)
        check_consistent_length(features, y, sample_weight)
        problem = Problem.of(features, y, target)
        if sample_weight is not None:
            weights = check_array(
                sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True
            )
            if weights.ndim != 1 or not weights.any():
                raise InputError("sample_weight needs one weight for each row, not all zero.")
            problem = replace(problem, weights=weights / weights[weights > 0].mean())
            problem = problem.take(np.flatnonzero(weights))
        if len(problem) < 2:
            raise InputError("Cross-validation needs more than 1 sample. Give more rows.")
        seed = self.random_state or 0
        settings = EngineSettings(
            metric=self.metric, models=self.models, budget=self.budget, seed=seed
        )
        folds = make_folds(problem, FoldSettings(folds=self.folds, seed=seed))
        with nullcontext(InlinePool()) if self.cores == 1 else LocalPool(self.cores) as pool:
            trained = train_model(problem, folds, settings, pool, deadline=deadline)
        self.ensemble_, self.score_ = trained.ensemble, trained.score
        return self

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self, "ensemble_")
        return self.ensemble_.predict(self._features(X, reset=False))

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        """Plain numbers as they are; a frame with anything else is typed as any table is."""
        is_mixed = isinstance(X, pd.DataFrame) and any(t.kind not in "fiub" for t in X.dtypes)
        if not (is_mixed if reset else self.schema_ is not None):
            numbers = validate_data(
                self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"
            )
            return pd.DataFrame(numbers).rename(columns=str)
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = read_table(pd.DataFrame(X).rename(columns=str), schema=self.schema_)
        if not reset:
            return table.frame
        self.schema_ = table.schema
        return usable_features(table, ColumnSettings())[0]


class Classifier(ClassifierMixin, _Engine):
    """Parameters are as in `outfold.train`. After fitting, `score_` is the corrected score."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = _one_column(y, None)
        check_classification_targets(y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError("y holds one class, so there is nothing to tell apart.")
        labels = tuple(self.classes_.tolist())
        if len(labels) > 2:
            return self._fit(X, codes, Target("y", "multiclass", labels), sample_weight)
        rarer = int(counts[1] <= counts[0])
        return self._fit(X, codes, Target("y", "binary", labels, rarer), sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X)

    def predict(self, X: Any) -> Floats:
        probabilities = self._predict(X)
        return self.classes_[self.ensemble_.decide(probabilities)]


class Regressor(RegressorMixin, _Engine):
    """Parameters are as in `outfold.train`. After fitting, `score_` is the corrected score."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, _one_column(y, float), Target("y", "regression"), sample_weight)

    def predict(self, X: Any) -> Floats:
        return self._predict(X)[:, 0]


def _one_column(y: Any, dtype: type | None) -> Floats:
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
