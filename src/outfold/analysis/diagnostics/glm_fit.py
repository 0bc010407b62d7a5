"""Weighted least squares and logistic regression, keeping what influence and inference need."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from outfold.core.arrays import Floats

BLOCK = 50_000  # rows at a time, so that no second copy of a large matrix is made
MAX_LOG_LOSS = -np.log(1e-7)  # of a held-out row, so that one cannot decide a comparison


@dataclass(frozen=True)
class GlmFit:
    logistic: bool
    coefficients: Floats
    # X times the coefficients: the fitted value, or the log odds.
    linear: Floats
    # Square roots of the weights of the least-squares problem that the fit solves.
    roots: Floats
    # Pearson residuals, on the scale of the rows multiplied by `roots`.
    residuals: Floats
    # R, such that R R' is the inverse of X'WX.
    whitener: Floats
    deviance: float

    @property
    def freedom(self) -> int:
        return len(self.linear) - len(self.coefficients)

    @property
    def dispersion(self) -> float:
        return 1.0 if self.logistic else self.deviance / max(self.freedom, 1)

    @property
    def covariance(self) -> Floats:
        return self.dispersion * self.whitener @ self.whitener.T


def fit_glm(
    X: Floats,
    y: Floats,
    weights: Floats,
    logistic: bool,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
) -> GlmFit:
    if logistic:
        return _fit_logistic(X, y, weights, start, offset)
    roots = np.sqrt(weights)
    whitener = whitener_of(gram_of(X, roots))
    coefficients = np.zeros(X.shape[1])
    # The second pass wins back the digits that the normal equations lose.
    for _ in range(2):
        coefficients += whitener @ (whitener.T @ (weights * (y - X @ coefficients) @ X))
    linear = X @ coefficients
    residuals = roots * (y - linear)
    return GlmFit(
        False, coefficients, linear, roots, residuals, whitener, float(residuals @ residuals)
    )


def _fit_logistic(
    X: Floats, y: Floats, weights: Floats, start: Floats | None, offset: Floats | float
) -> GlmFit:
    """Newton's method with step halving. Under separation it stops once the fit levels off."""
    coefficients = np.zeros(X.shape[1]) if start is None else start
    linear = X @ coefficients + offset
    deviance = 2 * weights @ log_losses(y, linear)
    remaining = 40
    while True:
        chance = expit(linear.clip(-30, 30))
        roots = np.sqrt(weights * chance * (1 - chance))
        whitener = whitener_of(gram_of(X, roots))
        if not remaining:
            residuals = np.sqrt(weights / (chance * (1 - chance))) * (y - chance)
            return GlmFit(True, coefficients, linear, roots, residuals, whitener, deviance)
        pull = whitener.T @ (weights * (y - chance) @ X)
        remaining = 0 if pull @ pull < 1e-9 else remaining - 1
        for length in 0.5 ** np.arange(12):
            trial = coefficients + length * (whitener @ pull)
            moved = X @ trial + offset
            lower = 2 * weights @ log_losses(y, moved)
            if lower <= deviance * (1 + 1e-12):
                coefficients, linear, deviance = trial, moved, lower
                break
        else:
            remaining = 0


def deviance_explained(y: Floats, weights: Floats, fit: GlmFit) -> float:
    """R², or McFadden's for a logistic fit."""
    return 1 - fit.deviance / fit_glm(np.ones((len(y), 1)), y, weights, fit.logistic).deviance


def log_losses(y: Floats, log_odds: Floats) -> Floats:
    return np.logaddexp(0, (1 - 2 * y) * log_odds)


def gram_of(X: Floats, roots: Floats) -> Floats:
    gram = np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(X), BLOCK):
        block = X[start : start + BLOCK] * roots[start : start + BLOCK, None]
        gram += block.T @ block
    return gram


def whitener_of(gram: Floats) -> Floats:
    """R with R R' the inverse. A direction that no row measures gets a huge variance."""
    size = np.sqrt(np.maximum(np.diag(gram), 1e-12))
    values, vectors = np.linalg.eigh(gram / np.outer(size, size))
    return vectors / np.sqrt(np.maximum(values, 1e-12)) / size[:, None]


def squared_lengths(X: Floats, whitener: Floats, centre: Floats | None = None) -> Floats:
    """x'RR'x for each row: the leverage, or the squared Mahalanobis distance."""
    lengths = np.empty(len(X))
    for start in range(0, len(X), BLOCK):
        block = X[start : start + BLOCK] @ whitener
        if centre is not None:
            block -= centre @ whitener
        lengths[start : start + BLOCK] = np.einsum("ij,ij->i", block, block)
    return lengths


def leverage_of(X: Floats, fit: GlmFit) -> Floats:
    return np.minimum(squared_lengths(X, fit.whitener) * fit.roots**2, 1.0)
