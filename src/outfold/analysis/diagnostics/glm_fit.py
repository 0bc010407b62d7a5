"""Least squares, logistic regression and log-link GLMs, with what influence and inference need."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from outfold.core.arrays import Floats
from outfold.core.problem_types.counts import Deviance

BLOCK = 50_000  # rows at a time, so that no second copy of a large matrix is made
MAX_LOG_LOSS = -np.log(1e-7)  # of a held-out row, so that one cannot decide a comparison
_MAX_LINEAR = 30.0  # log odds, or a logarithm's distance from that of the mean


@dataclass(frozen=True)
class GlmFit:
    logistic: bool
    coefficients: Floats
    # X times the coefficients: the fitted value, its logarithm, or the log odds.
    linear: Floats
    # Square roots of the weights of the least-squares problem that the fit solves.
    roots: Floats
    # Pearson residuals, on the scale of the rows multiplied by `roots`.
    residuals: Floats
    # R, such that R R' is the inverse of X'WX.
    whitener: Floats
    deviance: float
    # The deviance that a fit with a log link minimises.
    log_link: Deviance | None = None

    @property
    def gaussian(self) -> bool:
        return not (self.logistic or self.log_link)

    @property
    def squares(self) -> float:
        """The size of all residuals: Pearson's statistic, or for a logistic fit the deviance."""
        return self.deviance if self.logistic else float(self.residuals @ self.residuals)

    @property
    def freedom(self) -> int:
        return len(self.linear) - len(self.coefficients)

    @property
    def dispersion(self) -> float:
        return 1.0 if self.logistic else self.squares / max(self.freedom, 1)

    @property
    def covariance(self) -> Floats:
        return self.dispersion * self.whitener @ self.whitener.T

    @property
    def loss_name(self) -> str:
        return self.log_link.label if self.log_link else "log loss" if self.logistic else "RMSE"

    def again(self, X: Floats, y: Floats, weights: Floats, start: Floats | None = None) -> "GlmFit":
        """A fit of the same kind to other data."""
        return fit_glm(X, y, weights, self.logistic, start, log_link=self.log_link)

    def held_out_losses(self, y: Floats, linear: Floats, seen: Floats) -> Floats:
        """Predictions stay within the targets `seen`, so that one wild row decides nothing."""
        if self.logistic:
            return np.minimum(log_losses(y, linear), MAX_LOG_LOSS)
        if self.log_link:
            linear = linear.clip(
                np.log(min(seen[seen > 0].min(), 1e-3 * seen.mean())), np.log(seen.max())
            )
            return self.log_link.per_row(y, np.exp(linear)[:, None])
        return (y - linear.clip(seen.min(), seen.max())) ** 2

    def as_score(self, losses: Floats, weights: Floats) -> float:
        return float(np.average(losses, weights=weights) ** (0.5 if self.gaussian else 1))


def fit_glm(
    X: Floats,
    y: Floats,
    weights: Floats,
    logistic: bool,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
    log_link: Deviance | None = None,
) -> GlmFit:
    """The first column of `X` is the intercept's."""
    if logistic or log_link:
        return _fit_by_scoring(X, y, weights, start, offset, log_link)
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


def _fit_by_scoring(
    X: Floats,
    y: Floats,
    weights: Floats,
    start: Floats | None,
    offset: Floats | float,
    log_link: Deviance | None,
) -> GlmFit:
    """Fisher scoring with step halving. Under separation it stops once the fit levels off."""
    centre = log_link.baseline(y, weights, 1)[0] if log_link else 0.0

    def moments(linear: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, its derivative in the linear predictor, and the variance function."""
        linear = linear.clip(centre - _MAX_LINEAR, centre + _MAX_LINEAR)
        mean = np.exp(linear) if log_link else expit(linear)
        slope = mean if log_link else mean * (1 - mean)
        return mean, slope, mean**log_link.power if log_link else slope

    def deviance_at(linear: Floats) -> float:
        if log_link:
            return float(weights @ log_link.per_row(y, moments(linear)[0][:, None]))
        return float(2 * weights @ log_losses(y, linear))

    coefficients = centre * np.eye(X.shape[1])[0] if start is None else start
    linear = X @ coefficients + offset
    deviance, remaining = deviance_at(linear), 40
    # A deviance other than the binomial is in the target's units.
    settled = 1e-9 * (deviance / len(y) if log_link else 1)
    while True:
        mean, slope, variance = moments(linear)
        precision = np.sqrt(weights / variance)
        roots, residuals = precision * slope, precision * (y - mean)
        whitener = whitener_of(gram_of(X, roots))
        if not remaining:
            fitted = coefficients, linear, roots, residuals, whitener, deviance
            return GlmFit(not log_link, *fitted, log_link)
        pull = whitener.T @ (roots * residuals @ X)
        remaining = 0 if pull @ pull < settled else remaining - 1
        for length in 0.5 ** np.arange(12):
            trial = coefficients + length * (whitener @ pull)
            moved = X @ trial + offset
            lower = deviance_at(moved)
            if lower <= deviance * (1 + 1e-12):
                coefficients, linear, deviance = trial, moved, lower
                break
        else:
            remaining = 0


def deviance_explained(y: Floats, weights: Floats, fit: GlmFit) -> float:
    """For least squares this is R², and for a logistic fit McFadden's."""
    return 1 - fit.deviance / fit.again(np.ones((len(y), 1)), y, weights).deviance


def null_residuals(y: Floats, weights: Floats, loss: Deviance) -> Floats:
    """Deviance residuals from the mean rate. Unlike rates, short exposures do not rule them."""
    mean = np.full((len(y), 1), np.average(y, weights=weights))
    return np.sign(y - mean[:, 0]) * np.sqrt(weights * loss.per_row(y, mean))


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
