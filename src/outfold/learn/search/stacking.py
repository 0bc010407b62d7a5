"""Non-negative weights on the members' margins. They need not add up to one, so they calibrate."""

import numpy as np
from scipy.optimize import nnls

from outfold.core.arrays import Floats
from outfold.learn.models.linear_model import inverse_link

# A normal prior around equal weights, with a standard deviation of 0.25 for up to twelve members.
# More members share the same total variance, or a long search would fit the noise in its folds.
_PRIOR_PRECISION = 16.0
# A member with a smaller share of the weight is not worth its time at prediction.
_MIN_SHARE = 0.06


def stack_weights(
    margins: Floats, base: Floats, y: Floats, classes: int, weights: Floats
) -> Floats:
    """`margins` is members x rows x margins: each member's departure from `base`."""
    equal = np.full(len(margins), 1 / len(margins))
    found, precision = equal, _PRIOR_PRECISION * max(len(margins) / 12, 1)
    for _ in range(12):
        gradient, curvature = _derivatives(found, margins, base, y, classes, weights)
        gradient += precision * (found - equal)
        curvature += precision * np.eye(len(margins))
        right = curvature @ found - gradient
        step = _least_non_negative(curvature, right) - found
        # Far from the optimum Newton's step can overshoot.
        found = found + step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 0.01:
            break
    kept = found >= min(_MIN_SHARE, 0.8 / len(margins)) * found.sum()
    pruned = np.zeros(len(margins))
    pruned[kept] = _least_non_negative(curvature[np.ix_(kept, kept)], right[kept])
    # Where no member helps, a trace of them all still ranks the rows.
    return pruned if pruned.any() else 0.01 * equal


def _least_non_negative(curvature: Floats, right: Floats) -> Floats:
    root = np.linalg.cholesky(curvature)
    return nnls(root.T, np.linalg.solve(root, right))[0]


def _derivatives(
    found: Floats, margins: Floats, base: Floats, y: Floats, classes: int, weights: Floats
) -> tuple[Floats, Floats]:
    """The gradient and curvature of the negative log likelihood in the weights."""
    flat = margins.reshape(len(margins), -1)
    fitted = inverse_link(base + (found @ flat).reshape(base.shape), classes)
    if not classes:
        errors = fitted[:, 0] - y
        precision = weights / (np.average(errors**2, weights=weights) + 1e-10 * np.var(y) + 1e-200)
        return flat @ (precision * errors), (flat * precision) @ flat.T
    if classes == 2:
        second = fitted[:, 1]
        return flat @ (weights * (second - y)), (flat * (weights * second * (1 - second))) @ flat.T
    means = np.einsum("mrk,rk->mr", margins, fitted)
    gradient = (means - margins[:, np.arange(len(y)), y]) @ weights
    curvature = (flat * (fitted * weights[:, None]).ravel()) @ flat.T - (means * weights) @ means.T
    return gradient, curvature
