"""The linear model that many families end in, fitted along a ridge regularisation path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from outfold.core.arrays import Floats
from outfold.core.problem_types.classification import LOG_LOSS
from outfold.core.problem_types.counts import Deviance
from outfold.core.storage import storable
from outfold.learn.models.family import TrainingData
from outfold.learn.models.sign_constraints import sign_constrained_path

# From the strongest to the weakest, against the sum of the rows' losses.
PENALTIES = (1e4, 2e3, 400.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.2, 0.02)
# A line search may try a wild step, whose gradient must stay within single precision.
_MAX_LOG = 30.0
# Each changes no rate by more than a factor of e, and the last few settle the fit.
_UPDATE_STEPS = 12


def inverse_link(scores: Floats, classes: int) -> Floats:
    """Scores as predictions. Two classes may have one score: the log odds of the second."""
    return LOG_LOSS.inverse_link(scores) if classes else scores


@storable("linear_model")
@dataclass(frozen=True)
class LinearModel:
    slopes: Floats
    intercepts: Floats
    classes: int

    def predict(self, x: Floats) -> Floats:
        return inverse_link(x @ self.slopes + self.intercepts, self.classes)


def linear_model_of(estimator: Any, classes: int) -> LinearModel:
    """A fitted linear estimator of scikit-learn, as plain arrays."""
    slopes = np.array(estimator.coef_, ndmin=2).T
    return LinearModel(slopes, np.array(estimator.intercept_, ndmin=1), classes)


@storable("constant_model")
@dataclass(frozen=True)
class ConstantModel:
    prediction: Floats

    def predict(self, x: Floats) -> Floats:
        return np.tile(self.prediction, (len(x), 1))


def update_linear(fitted: LinearModel, rows: TrainingData, share: float, **_: Any) -> LinearModel:
    """One Newton step on all rows so far, whose curvature is judged from the batch's own.

    The old rows' gradient is zero at the old fit, so they need not be at hand. A slope that the
    step would give a forbidden sign stays as it is, and the step is taken again without it.
    """
    x, predictions = np.column_stack([rows.x, np.ones(len(rows.x))]), fitted.predict(rows.x)
    while True:
        step = _newton_step(x, predictions, rows, share)
        slopes = fitted.slopes + step[:-1]
        wrong = [at for at, sign in rows.signs.items() if sign * slopes[at, 0] < 0]
        if not x[:, wrong].any():
            return LinearModel(slopes, fitted.intercepts + step[-1], rows.classes)
        x[:, wrong] = 0


def _newton_step(x: Floats, predictions: Floats, rows: TrainingData, share: float) -> Floats:
    if isinstance(rows.loss, Deviance):
        return _log_link_step(x, predictions[:, 0], rows, share)[:, None]
    first = int(rows.classes == 2)
    residuals = (rows.y_matrix - predictions)[:, first:]
    variances = (
        (predictions * (1 - predictions))[:, first:] if rows.classes else np.ones_like(residuals)
    )
    # Where the batch is too short to show a direction, the old rows are taken to have unit spread.
    floor = x.shape[1] * np.eye(x.shape[1]) * max(variances.mean(), 0.05)
    steps = [
        np.linalg.solve((x.T * variance) @ x + floor, share * x.T @ residual)
        for variance, residual in zip(variances.T, residuals.T, strict=True)
    ]
    return np.column_stack(steps) * (1 - 1 / rows.classes if rows.classes > 2 else 1)


def _log_link_step(x: Floats, margins: Floats, rows: TrainingData, share: float) -> Floats:
    """One Newton step would overshoot. This fits a mix of the batch and the old predictions."""
    loss = rows.loss
    assert isinstance(loss, Deviance)
    y = share * rows.y + (1 - share) * loss.inverse_link(margins)
    step, floor = np.zeros(x.shape[1]), x.shape[1] * np.eye(x.shape[1])
    for _ in range(_UPDATE_STEPS):
        slopes, curvatures = loss.slopes(y, loss.inverse_link(margins + x @ step))
        hessian = (x.T * (rows.weights * curvatures)) @ x + floor
        move = np.linalg.solve(hessian, (rows.weights * slopes) @ x + floor @ step)
        step -= move / max(1, np.abs(x @ move).max())
    return step


def ridge_path(
    x: Floats, rows: TrainingData, penalties: Sequence[float] = PENALTIES
) -> Iterator[LinearModel]:
    """The rows' loss on `x`, plus half of each penalty times the squared slopes."""
    centre = np.average(x, axis=0, weights=rows.weights)
    centred = x - centre
    path = _logistic_path if rows.classes else _least_squares_path
    if isinstance(rows.loss, Deviance):
        path = _log_link_path
    if rows.signs:
        path = sign_constrained_path
    for slopes, intercepts in path(centred, rows, penalties):
        yield LinearModel(slopes, intercepts - centre @ slopes, rows.classes)


def _least_squares_path(
    x: Floats, rows: TrainingData, penalties: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    root = np.sqrt(rows.weights)[:, None]
    x, y = x * root, (rows.y_matrix - rows.mean) * root
    wide = x.shape[1] > len(x)
    gram, right = (x @ x.T, y) if wide else (x.T @ x, x.T @ y)
    for penalty in penalties:
        factor = cho_factor(gram + penalty * np.eye(len(gram)), check_finite=False)
        solution = cho_solve(factor, right)
        yield x.T @ solution if wide else solution, rows.mean


def _principal_axes(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The axes, the rows' coordinates with a 1 appended, and each coordinate's sum of squares."""
    if x.shape[1] > len(x):
        variances, vectors = np.linalg.eigh(x @ x.T)
        axes = x.T @ vectors / np.sqrt(np.maximum(variances, 1e-9))
    else:
        variances, axes = np.linalg.eigh(x.T @ x)
    kept = variances > 1e-7
    design = np.column_stack([x @ axes[:, kept], np.ones(len(x))]).astype(np.float32)
    return axes[:, kept], design, np.append(variances[kept], len(x))


def _log_link_path(
    x: Floats, rows: TrainingData, penalties: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    """As the logistic path. Over its dispersion, half a deviance is a negative log likelihood."""
    loss, y = rows.loss, rows.y
    assert isinstance(loss, Deviance)
    axes, design, variances = _principal_axes(x)
    dispersion = loss.dispersion(y, np.full(len(y), rows.mean), rows.weights)
    weights, solution = rows.weights / dispersion, np.append(np.zeros(axes.shape[1]), rows.constant)

    def objective(scaled: Floats, penalty: Floats, scale: Floats) -> tuple[float, Floats]:
        slopes = scaled * scale
        margins = (design @ slopes.astype(np.float32)).astype(float)
        means = np.exp(np.clip(margins, -_MAX_LOG, _MAX_LOG))
        errors = (weights * loss.slopes(y, means)[0]).astype(np.float32)
        total = weights @ loss.per_row(y, means[:, None]) + penalty @ slopes**2
        return total / 2, (errors @ design + penalty * slopes) * scale

    for strength in penalties:
        penalty = np.append(np.full(axes.shape[1], strength), 0)
        scale = 1 / np.sqrt(variances / dispersion + penalty)
        solution = _minimised(objective, solution, penalty, scale)
        yield axes @ solution[:-1, None], solution[-1:]


def _minimised(objective: Any, start: Floats, penalty: Floats, scale: Floats) -> Floats:
    found = minimize(
        objective,
        (start / scale).ravel(),
        args=(penalty, scale),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 60, "gtol": 5e-3, "ftol": 1e-7},
    )
    return found.x.reshape(start.shape) * scale


def _logistic_path(
    x: Floats, rows: TrainingData, penalties: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    """L-BFGS in the principal axes, scaled by the curvature: a few steps for each penalty."""
    axes, design, variances = _principal_axes(x)
    first = int(rows.classes == 2)
    solution = np.zeros((len(variances), rows.classes - first))
    own, weights = (rows.y, np.arange(len(x))), rows.weights.astype(np.float32)
    solution[-1] = np.log(rows.mean[first:]) - first * np.log(rows.mean[0])

    def objective(scaled: Floats, penalty: Floats, scale: Floats) -> tuple[float, Floats]:
        slopes = scaled.reshape(solution.shape) * scale
        # A row for each class, and work in place, keep many classes cheap.
        scores = np.zeros((rows.classes, len(x)), np.float32)
        np.matmul(slopes.T.astype(np.float32), design.T, out=scores[first:])
        scores -= scores.max(axis=0)
        loss = -rows.weights @ scores[own]
        totals = np.exp(scores, out=scores).sum(axis=0, dtype=float)
        loss += rows.weights @ np.log(totals)
        scores *= weights / totals.astype(np.float32)
        scores[own] -= weights
        gradient = (scores[first:] @ design).T + penalty * slopes
        return loss + (penalty * slopes**2).sum() / 2, (gradient * scale).ravel()

    for strength in penalties:
        penalty = np.append(np.full(len(variances) - 1, strength), 0)[:, None]
        fitted = inverse_link(design @ solution.astype(np.float32), rows.classes)[:, first:]
        curvature = (fitted * (1 - fitted)).mean(axis=0) + 1e-4
        scale = 1 / np.sqrt(variances[:, None] * curvature + penalty)
        solution = _minimised(objective, solution, penalty, scale)
        yield axes @ solution[:-1], solution[-1]
