"""Fitting the user's estimator on one set of training rows."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.problem import Problem
from outfold.learn.features.dense import fit_dense
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.family import ModelFamily
from outfold.learn.models.own import inspection
from outfold.learn.models.own.columns import UserColumns, as_read
from outfold.learn.models.own.estimator import OwnEstimator
from outfold.learn.models.own.fitted import (
    EncodedColumns,
    OwnFit,
    OwnModelError,
    class_scores,
    described,
)
from outfold.learn.models.own.stored import StoredEstimator

# Columns left out for these reasons go to a pipeline that asks for them. Any other is withheld.
_OFFERED = ("identifier", "constant", "empty")
_CALIBRATION_FOLDS = 3  # each costs a fit
_CHECKED_ROWS = 50  # are predicted again from the stored form


def _fit_own(
    problem: Problem, seed: int, threads: int, estimator: OwnEstimator
) -> Iterator[OwnFit]:
    with estimator.fresh(seed, threads) as unfitted:
        if inspection.selects_by_position(unfitted) and problem.dropped:
            raise OwnModelError(
                f"it selects columns by position, and {listing(problem.dropped)} left out of the "
                "features would shift them. Select them by name"
            )
        while True:
            try:
                fit = _first_that_fits(unfitted, problem, estimator.dtypes, seed)
                break
            except OwnModelError:
                raise
            except Exception as error:
                problem = problem.with_features(_asked_for(error, problem))
    yield fit


def _asked_for(error: BaseException, problem: Problem) -> list[str]:
    """The left-out columns that an error names. Any other error is raised."""
    text = " ".join(str(each) for each in (error, error.__cause__, error.__context__) if each)
    asked = {name: why for name, why in problem.dropped.items() if repr(name) in text}
    for name, why in asked.items():
        if why not in _OFFERED:
            raise OwnModelError(
                f"it needs the column {name!r}, which no model may see ({why}). Take the column "
                "out of it, or change the settings that leave the column out"
            ) from None
    if not asked:
        raise OwnModelError(described(error)) from None
    return list(asked)


def _first_that_fits(unfitted: Any, problem: Problem, dtypes: dict, seed: int) -> OwnFit:
    """An estimator does not say what it takes, so each form of the columns is tried in turn."""
    errors = []
    for inputs, x, caveats in _inputs(unfitted, problem, dtypes, seed):
        try:
            return _fit(unfitted, inputs, x, problem, caveats)
        except (MemoryError, OwnModelError):
            raise
        except Exception as error:
            errors.append(error)
    raise errors[0 if inspection.is_pipeline(unfitted) else -1]


def _inputs(
    unfitted: Any, problem: Problem, dtypes: dict, seed: int
) -> Iterator[tuple[UserColumns | EncodedColumns, Any, list[str]]]:
    frame = problem.features
    given = UserColumns.of(frame, dtypes)
    forms = [given, given.as_categories()]
    if inspection.selects_only_categories(unfitted) and not dtypes:
        forms.reverse()
    for form in dict.fromkeys(forms):
        yield form, form.training_input(frame), []
    if not inspection.is_pipeline(unfitted):
        encoder, encoded = fit_encoder(frame, seed, problem)
        dense = fit_dense(encoder, encoded, seed=seed)
        yield EncodedColumns(given.names, encoder, dense), dense.transform(encoded), []
    elif incomplete := [each.name for each in given.columns if each.has_missing]:
        filled = forms[0].without_missing()
        caveat = (
            f"It fails on the missing values in {listing(incomplete)}, so it was given the median "
            "or the commonest value. Add an imputer to it."
        )
        yield filled, filled.training_input(frame), [caveat]


def _fit(
    unfitted: Any,
    inputs: UserColumns | EncodedColumns,
    x: Any,
    problem: Problem,
    caveats: list[str],
) -> OwnFit:
    y = problem.centred(problem.y)
    labels: tuple[Any, ...] = ()
    if classes := problem.target.classes:
        present, y = np.unique(y, return_inverse=True)
        numbered = inspection.needs_numbered_classes(unfitted)
        labels = (
            tuple(range(len(present))) if numbered else as_read([classes[at] for at in present])
        )
    target = pd.Series(np.array(labels)[y] if labels else y, name=problem.target.name)
    weights = problem.weights if np.ptp(problem.weights) else None
    if weights is not None and _weight_keyword(unfitted) is None:
        caveat = (
            "It takes no sample_weight, so it was fitted as if the rows had no weights or "
            "exposure, and scored with them."
        )
        weights, caveats = None, [*caveats, caveat]
    fitted, calibrator = _fitted_copy(unfitted, x, target, weights), None
    if labels and not hasattr(fitted, "predict_proba"):
        calibrator = _calibrator(unfitted, fitted, x, target, weights, labels)
    if inspection.has_frozen_part(unfitted):
        caveat = "It has a frozen part. If that learnt from these rows, its score is too good."
        caveats = [*caveats, caveat]
    try:
        stored = StoredEstimator.of(fitted)
    except Exception as error:
        raise OwnModelError(f"it cannot be stored without pickle ({described(error)})") from None
    holds_rows = inspection.holds_rows(fitted, len(problem))
    fit = OwnFit(stored, inputs, labels, calibrator, holds_rows, tuple(caveats))
    # No field, so it stays out of the model folder.
    rows = problem.features[:: 1 + len(problem) // _CHECKED_ROWS]
    fit.__dict__["check"] = rows, fit.predict(rows)
    return fit


def _fitted_copy(unfitted: Any, x: Any, y: pd.Series, weights: Floats | None) -> Any:
    from sklearn.base import clone

    estimator = clone(unfitted)
    keywords = {} if weights is None else {str(_weight_keyword(unfitted)): weights}
    estimator.fit(x.copy(), y.copy(), **keywords)
    return estimator


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword of `fit` that brings row weights to the final estimator."""
    if steps := getattr(estimator, "steps", None):
        inner = _weight_keyword(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    # A search or a target transform hands its keywords on. Voting and stacking do so to each part.
    if parts := getattr(estimator, "estimators", None):
        taken = all(_weight_keyword(part) == "sample_weight" for _, part in parts if part != "drop")
        return "sample_weight" if taken else None
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return None if inner is None else _weight_keyword(inner)


def _calibrator(
    unfitted: Any, fitted: Any, x: Any, y: pd.Series, weights: Floats | None, labels: tuple
) -> Any:
    """Platt scaling of cross-validated scores. A class of one row keeps its fitted score."""
    from sklearn.linear_model import LogisticRegression

    def take(values: Any, rows: Any) -> Any:
        is_array = isinstance(values, np.ndarray)
        return values[rows] if is_array else values[rows].reset_index(drop=True)

    scores, classes = class_scores(fitted, x, labels), y.groupby(y)
    folds = np.where(classes.transform("size") > 1, classes.cumcount() % _CALIBRATION_FOLDS, -1)
    for fold in np.unique(folds[folds >= 0]):
        train = folds != fold
        some = None if weights is None else weights[train]
        partial = _fitted_copy(unfitted, take(x, train), take(y, train), some)
        scores[~train] = class_scores(partial, take(x, ~train), labels)
    # The penalty is slight on scores of any scale.
    calibrator = LogisticRegression(C=10 / max(scores.var(), 1e-12))
    return calibrator.fit(scores, pd.Index(labels).get_indexer(y), weights)


# The one family of all the user's estimators. Its cost is unknown, so a budget always begins it.
OWN = ModelFamily("own", "frame", _fit_own, cost=0.0, races=False, fault=OwnFit.storage_fault)
