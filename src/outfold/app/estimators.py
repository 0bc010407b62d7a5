"""The engine as plain scikit-learn estimators, without Prefect or MLflow."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from outfold.analysis.assessment.baselines import search_findings
from outfold.analysis.assessment.leaderboard import leaderboard
from outfold.analysis.assessment.own_models import compare_own, own_findings
from outfold.core import user_code
from outfold.core.arrays import Floats
from outfold.core.errors import InputError
from outfold.core.problem import Problem, Target
from outfold.core.process import preserved
from outfold.core.settings.data import DEVIANCES, ColumnSettings, FormatSettings, ReadSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.core.settings.parsing import parse_settings
from outfold.data.names import header_names
from outfold.data.reading import read_table
from outfold.data.schema import Schema
from outfold.data.sources.in_memory import as_pandas
from outfold.data.table import Table
from outfold.data.targets import informative_features, numeric_target
from outfold.learn.pool import InlinePool, LocalPool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import calibrate, combine, refit, search
from outfold.serving.model import warn_of
from outfold.serving.ranges import limited, order_preserving, training_ranges
from outfold.serving.scoring import InputCheck

# An estimator writes no model folder, so findings about one do not apply.
_WARNED_OF = ("candidate_failed", "own_model_fit", "leak")


class _Engine(BaseEstimator):
    def __init__(
        self,
        *,
        metric: str | Callable[..., float] | None = None,
        models: Any = (),
        budget: float | None = None,
        folds: int | None = None,
        cores: int | None = None,
        random_state: int | None = 0,
        reading: dict[str, Any] | None = None,
        increasing: tuple[str | int, ...] = (),
        decreasing: tuple[str | int, ...] = (),
        quantiles: tuple[float, ...] = (),
    ) -> None:
        self.metric = metric
        self.models = models
        self.budget = budget
        self.folds = folds
        self.cores = cores
        self.random_state = random_state
        self.reading = reading
        self.increasing = increasing
        self.decreasing = decreasing
        self.quantiles = quantiles

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @preserved()
    def _fit(self, X: Any, y: Floats, target: Target, sample_weight: Any) -> Self:
        deadline = None if self.budget is None else time.monotonic() + self.budget
        features, left_out, reasons = self._training_features(as_pandas(X))
        check_consistent_length(features, y, sample_weight)
        problem = replace(Problem.of(features, y, target), context=left_out, dropped=reasons)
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
        names = ("metric", "models", "budget", "increasing", "decreasing", "quantiles")
        given, objects = user_code.set_apart({n: getattr(self, n) for n in names} | {"data": X})
        settings = parse_settings(SearchSettings, {"seed": seed} | {n: given[n] for n in names})
        folds = make_folds(problem, FoldSettings(folds=self.folds, seed=seed))
        workers = nullcontext(InlinePool()) if self.cores == 1 else LocalPool(self.cores)
        with workers as pool, user_code.holding(objects):
            found = search(problem, folds, settings, pool, deadline=deadline)
            selection = combine(found)
            selection, trained = calibrate(found, selection, refit(found, selection, pool))
            self.comparisons_ = compare_own(found)
        self.leaderboard_ = pd.DataFrame(leaderboard(found.out_of_fold, selection.blend))
        findings = search_findings(found) + own_findings(found, selection.blend)
        warn_of((f for f in findings if f.raised and f.code in _WARNED_OF), stacklevel=4)
        self.ensemble_, self.score_ = trained.ensemble, trained.score
        self._ranges = order_preserving(
            training_ranges(problem.features), self.ensemble_.target.monotone
        )
        return self

    @preserved()
    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self, "ensemble_")
        columns, X = self.ensemble_.columns, self._as_frame(X)
        if self.schema_ is None:
            table = self._read_numbers(X, reset=False)
        else:
            validate_data(self, X, reset=False, skip_check_array=True)
            frame = pd.DataFrame(X)
            names = getattr(self, "feature_names_in_", range(self.n_features_in_))
            if not isinstance(X, pd.DataFrame) and frame.shape[1] == len(names):
                frame.columns = names
            table = self._read(frame, self.schema_.select(columns))
        check = InputCheck(columns, self._ranges)
        check.add(table)
        warn_of(check.findings, stacklevel=4)
        return self.ensemble_.predict(limited(self._ranges, table.frame[list(columns)]))

    def _as_frame(self, X: Any) -> Any:
        """The keys of a record have no order, so they are given that of the training columns."""
        frame, names = as_pandas(X), list(getattr(self, "feature_names_in_", ()))
        is_records = frame is not X and isinstance(X, Mapping | list | tuple)
        return frame[names] if is_records and names and set(names) == set(frame) else frame

    def _training_features(self, X: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
        """The features, the other columns, and why each was left out.

        Plain numbers are all features. Any other frame is treated as `train` treats it.
        """
        self.schema_: Schema | None = None
        if not isinstance(X, pd.DataFrame):
            features = self._read_numbers(X, reset=True).frame
            return features, features[[]], {}
        validate_data(self, X, skip_check_array=True)
        if all(dtype.kind in "fiub" for dtype in X.dtypes):
            numbers = [str(name) for name, dtype in X.dtypes.items() if dtype.kind != "b"]
            table = self._read(X.reset_index(drop=True), numbers=numbers)
            features, reasons = table.frame, dict[str, str]()
        else:
            table = self._read(X)
            features, reasons = informative_features(table, ColumnSettings())
        self.schema_ = table.schema
        check = InputCheck(list(features), {})
        check.add(table)
        warn_of(check.findings, stacklevel=5)
        return features, table.frame[list(reasons)], reasons

    def _read_numbers(self, X: Any, reset: bool) -> Table:
        """An array is held to scikit-learn's rules first."""
        numbers = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        return self._read(pd.DataFrame(numbers), numbers=map(str, range(numbers.shape[1])))

    def _read(
        self, frame: pd.DataFrame, schema: Schema | None = None, numbers: Iterable[str] = ()
    ) -> Table:
        settings = parse_settings(FormatSettings, self.reading or {}).part(ReadSettings)
        types = dict.fromkeys(header_names(list(numbers)), "number") | settings.types
        return read_table(frame, settings.model_copy(update={"types": types}), schema, aligned=True)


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
        # As in scikit-learn, a constraint is on the probability of the second class.
        positive = int(bool(self.increasing or self.decreasing) or counts[1] <= counts[0])
        return self._fit(X, codes, Target("y", "binary", labels, positive), sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X)

    def predict(self, X: Any) -> Floats:
        probabilities = self._predict(X)
        return self.classes_[self.ensemble_.decide(probabilities)]


class Regressor(RegressorMixin, _Engine):
    """Parameters are as in `outfold.train`. After fitting, `score_` is the corrected score."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y, task = _one_column(y, float), self.metric if self.metric in DEVIANCES else "regression"
        task = "quantile" if np.size(self.quantiles) or self.metric == "pinball" else task
        return self._fit(X, y, numeric_target("y", y, str(task)), sample_weight)

    def predict(self, X: Any) -> Floats:
        return self._predict(X)[:, 0]

    def predict_quantiles(self, X: Any) -> Floats:
        """A column for each of `quantiles`, the lowest first. `predict` gives the median."""
        predictions = self._predict(X)
        if not self.ensemble_.target.quantiles:
            raise InputError("This model has no quantiles. Fit it with quantiles=(0.1, 0.9), say.")
        return predictions[:, 1:]


def _one_column(y: Any, dtype: type | None) -> Floats:
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
