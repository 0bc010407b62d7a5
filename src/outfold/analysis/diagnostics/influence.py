"""Leverage, Cook's distance, DFFITS and DFBETAS in closed form (Belsley, Kuh and Welsch, 1980)."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.glm_fit import BLOCK, GlmFit, leverage_of
from outfold.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Influence:
    leverage: Floats
    # Pearson's, against the dispersion without the row unless the fit is logistic.
    studentised: Floats
    cooks: Floats
    dffits: Floats
    # The linear predictor of each row from the fit without it. One Newton step, unless linear.
    left_out: Floats


def influence_of(X: Floats, fit: GlmFit) -> Influence:
    leverage = leverage_of(X, fit)
    # A row that alone fixes a coefficient has no residual, so nothing can be said of it.
    rest = np.where(leverage < 1 - 1e-9, 1 - leverage, np.inf)
    squares = fit.residuals**2 / rest
    variance: Floats | float = 1.0
    if not fit.logistic:
        variance = np.maximum(fit.squares - squares, 1e-15 * fit.squares + 1e-300)
        variance /= fit.freedom - 1
    studentised = fit.residuals / np.sqrt(variance * rest)
    odds = leverage / rest
    return Influence(
        leverage,
        studentised,
        squares * odds / max(fit.dispersion * X.shape[1], 1e-300),
        studentised * np.sqrt(odds),
        fit.linear - odds * fit.residuals / np.maximum(fit.roots, 1e-150),
    )


def dfbetas(
    X: Floats, fit: GlmFit, influence: Influence, rows: Ints | slice = slice(None)
) -> Floats:
    """How far each of these rows moves each coefficient, in standard errors."""
    inverse = fit.whitener @ fit.whitener.T
    inverse /= np.sqrt(np.diag(inverse))
    pull = influence.studentised * fit.roots / np.sqrt(np.maximum(1 - influence.leverage, 1e-9))
    X, pull = X[rows], pull[rows]
    shifts = np.empty(X.shape)
    for start in range(0, len(X), BLOCK):
        block = slice(start, start + BLOCK)
        shifts[block] = X[block] @ inverse * pull[block, None]
    return shifts
