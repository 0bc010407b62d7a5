"""The uncertainty of a fit's coefficients: sandwich estimators, bootstrap, profile likelihood."""

import numpy as np

from outfold.analysis.diagnostics.glm_fit import GlmFit, fit_glm, gram_of, leverage_of
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import group_sums

_FEW_CLUSTERS = 50  # up to this many, the cluster sandwich is too narrow
_NORMAL = 1.959964  # the 97.5% quantile


def robust_covariance(X: Floats, fit: GlmFit) -> Floats:
    """The HC3 sandwich, which holds under unequal variance even in small tables."""
    pulls = fit.roots * fit.residuals / np.maximum(1 - leverage_of(X, fit), 1e-6)
    bread = fit.whitener @ fit.whitener.T
    return bread @ gram_of(X, pulls) @ bread


def cluster_covariance(X: Floats, fit: GlmFit, units: Ints) -> Floats:
    """The cluster sandwich or, with few clusters, the cluster jackknife."""
    whitened = X * fit.roots[:, None] @ fit.whitener
    scores = group_sums(whitened * fit.residuals[:, None], units)[1]
    count = len(scores)
    factor = count / (count - 1) * (len(X) - 1) / fit.freedom
    if count <= _FEW_CLUSTERS:
        factor = (count - 1) / count
        for at, unit in enumerate(np.unique(units)):
            own = whitened[units == unit]
            others = np.eye(X.shape[1]) * (1 + 1e-9) - own.T @ own
            scores[at] = np.linalg.solve(others, scores[at])
    shifts = scores @ fit.whitener.T
    return factor * shifts.T @ shifts


def bootstrap_draws(
    X: Floats, y: Floats, weights: Floats, fit: GlmFit, units: Ints, count: int, seed: int
) -> Floats:
    """The coefficients of `count` resamples of whole units."""
    random = np.random.default_rng(seed)
    distinct, inverse = np.unique(units, return_inverse=True)
    draws = []
    for _ in range(count):
        times = np.bincount(random.choice(len(distinct), len(distinct)), minlength=len(distinct))
        again = fit.again(X, y, weights * times[inverse], fit.coefficients)
        draws.append(again.coefficients)
    return np.array(draws)


def profile_limits(X: Floats, y: Floats, weights: Floats, fit: GlmFit, column: int) -> Floats:
    """The values of one logistic coefficient at which the deviance has risen by 3.84."""
    others, start = np.delete(X, column, axis=1), np.delete(fit.coefficients, column)
    covariance = fit.covariance[column]
    drift = np.delete(covariance, column) / covariance[column]
    limits = []
    for step in _NORMAL * np.sqrt(covariance[column]) * np.array([-1, 1]):
        # The root of the rise is nearly linear in the step, so rescaling settles quickly.
        for _ in range(20):
            offset = (fit.coefficients[column] + step) * X[:, column]
            held = fit_glm(others, y, weights, True, start + step * drift, offset)
            ratio = _NORMAL / np.sqrt(max(held.deviance - fit.deviance, 0.25))
            step *= ratio
            if abs(ratio - 1) < 1e-5:
                break
        limits.append(fit.coefficients[column] + step)
    return np.array(limits)
