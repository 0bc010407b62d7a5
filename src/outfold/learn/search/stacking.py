"""Stacking (Breiman, 1996): non-negative weights on the members' out-of-fold margins.

The weights need not add up to one, so they also calibrate the ensemble.
"""

import numpy as np
from scipy.optimize import nnls

from outfold.core.arrays import Floats
from outfold.core.problem_types.base import Loss

# A normal prior around equal weights, with a standard deviation of 0.25 for up to twelve members.
# More members share the same total variance, or a long search would fit the noise in its folds.
_PRIOR_PRECISION = 16.0
# A member with a smaller share of the weight is not worth its time at prediction.
_MIN_SHARE = 0.06
# The problem is convex, so Newton's method needs few steps, and weights matter to two decimals.
_MAX_STEPS, _TOLERANCE = 12, 0.01


def stack_weights(members: Floats, base: Floats, y: Floats, weights: Floats, loss: Loss) -> Floats:
    """`members` is members x rows x margins: each member's margins less those in `base`."""
    count, flat = len(members), members.reshape(len(members), -1)
    equal = np.full(count, 1 / count)
    found, precision = equal, _PRIOR_PRECISION * loss.stacking_prior * max(count / 12, 1)
    for _ in range(_MAX_STEPS):
        predictions = loss.inverse_link(base + (found @ flat).reshape(base.shape))
        gradient, hessian = loss.derivatives(members, y, predictions, weights)
        gradient += precision * (found - equal)
        hessian += precision * np.eye(count)
        right = hessian @ found - gradient
        step = _solve_non_negative(hessian, right) - found
        # Far from the optimum Newton's step can overshoot.
        found = found + step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < _TOLERANCE:
            break
    kept = found >= min(_MIN_SHARE, 0.8 / count) * found.sum()
    pruned = np.zeros(count)
    pruned[kept] = _solve_non_negative(hessian[np.ix_(kept, kept)], right[kept])
    # Where no member helps, a trace of them all still ranks the rows.
    return pruned if pruned.any() else 0.01 * equal


def _solve_non_negative(hessian: Floats, right: Floats) -> Floats:
    root = np.linalg.cholesky(hessian)
    return nnls(root.T, np.linalg.solve(root, right))[0]
