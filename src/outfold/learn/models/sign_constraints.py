"""Linear fits in which some slopes must keep their sign, and a spline basis that suits them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from outfold.core.arrays import Floats
from outfold.core.problem_types.counts import Deviance
from outfold.learn.models.family import TrainingData

# A line search may try a wild step, which must not overflow.
_MAX_LOG = 30.0

# Given each row's margin: the total loss, and each row's first and second derivative of it.
Objective = Callable[[Floats], tuple[float, Floats, Floats]]


def ramp_basis(knots: int) -> Floats:
    """Ramps from each knot to the next, as cubics. With one sign, their sum is monotone."""
    cubics, pieces = np.zeros((4, knots - 1, knots - 1)), np.arange(knots - 1)
    cubics[2], cubics[3] = pieces[:, None] == pieces, pieces[:, None] > pieces
    return cubics


def sign_constrained_path(
    x: Floats, rows: TrainingData, penalties: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    """The ridge path on centred columns, by L-BFGS-B, with each slope scaled by its curvature."""
    objective, intercept = _objective(rows)
    design = np.column_stack([x, np.ones(len(x))])
    solution = np.append(np.zeros(x.shape[1]), intercept)
    signs = np.array([rows.signs.get(column, 0) for column in range(len(solution))])
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))

    def penalised(scaled: Floats, penalty: Floats, scale: Floats) -> tuple[float, Floats]:
        slopes = scaled * scale
        loss, gradient, _ = objective(design @ slopes)
        return loss + penalty @ slopes**2 / 2, (gradient @ design + penalty * slopes) * scale

    for strength in penalties:
        penalty = np.append(np.full(x.shape[1], strength), 0)
        curvature = np.einsum("r,rc,rc->c", objective(design @ solution)[2], design, design)
        scale = 1 / np.sqrt(curvature + penalty + 1e-9)
        options = {"maxiter": 100, "gtol": 5e-3, "ftol": 1e-9}
        solution = (
            scale
            * minimize(
                penalised,
                solution / scale,
                (penalty, scale),
                "L-BFGS-B",
                True,
                bounds=bounds,
                options=options,
            ).x
        )
        yield solution[:-1, None], solution[-1:]


def _objective(rows: TrainingData) -> tuple[Objective, float]:
    """The loss that the unconstrained path minimises, and the best intercept without slopes."""
    y, weights, loss = rows.y, rows.weights, rows.loss

    def logistic(margins: Floats) -> tuple[float, Floats, Floats]:
        chance, total = expit(margins), weights @ (np.logaddexp(0, margins) - y * margins)
        return total, weights * (chance - y), weights * chance * (1 - chance)

    def squared(margins: Floats) -> tuple[float, Floats, Floats]:
        return float(weights @ (margins - y) ** 2) / 2, weights * (margins - y), weights

    if rows.classes:
        return logistic, float(np.log(rows.mean[1] / rows.mean[0]))
    if not isinstance(loss, Deviance):
        return squared, float(rows.constant[0])
    precision = weights / loss.dispersion(y, np.full(len(y), rows.mean), weights)

    def deviance(margins: Floats) -> tuple[float, Floats, Floats]:
        means = np.exp(np.clip(margins, -_MAX_LOG, _MAX_LOG))
        first, second = loss.slopes(y, means)
        return (
            float(precision @ loss.per_row(y, means[:, None])) / 2,
            precision * first,
            precision * second,
        )

    return deviance, float(rows.constant[0])
