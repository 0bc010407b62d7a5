"""Residual outliers, unmasked by least trimmed squares (Rousseeuw, 1984) or found out of fold."""

import numpy as np
from scipy.special import stdtr

from outfold.analysis.diagnostics.glm_fit import fit_glm, squared_lengths
from outfold.analysis.diagnostics.outlier_cutoffs import (
    MAD_TO_SD,
    OutlierScores,
    discoveries,
    forward_search,
    robust_scores,
    smallest,
)
from outfold.core.arrays import Floats, Ints

_LEVEL = 0.04  # the chance of any false alarm in a table with normal errors
ROWS_FOR_A_TREND = 200  # twenty for each of the ten bins in which the errors' spread is measured


def robust_residuals(X: Floats, y: Floats, seed: int) -> tuple[OutlierScores, Floats]:
    """Studentised residuals from the rows that agree with least trimmed squares, and that fit."""
    rows, width = X.shape
    finest = _rounding(y)
    expected = X @ least_trimmed_squares(X, y, seed)
    misses = np.abs(y - expected)
    # With few rows for each term, the trimmed fit overfits its half and understates the errors.
    allowance = (1 + 5 / (rows - width)) * (1 + 4 * width / rows)
    scale = max(MAD_TO_SD * allowance * np.median(misses), finest)

    def test(clean: Ints) -> tuple[Floats, Floats]:
        nonlocal expected
        fit = fit_glm(X, y, clean.astype(float), logistic=False)
        expected = fit.linear
        leverage = squared_lengths(X, fit.whitener)
        inflation = np.maximum(np.where(clean, 1 - leverage, 1 + leverage), 1e-9)
        squares = (y - expected) ** 2 / inflation
        freedom = np.maximum(np.count_nonzero(clean) - width - clean, 1)
        scores = np.sqrt(
            squares / np.maximum((fit.deviance - clean * squares) / freedom, finest**2)
        )
        return scores, _p_values(scores, freedom)

    found = forward_search(test, misses <= 2.5 * scale, _LEVEL)
    scores = found.scores / _relative_spread(expected, found.scores)
    beyond = found.beyond & discoveries(_p_values(scores, rows - width), _LEVEL)
    return OutlierScores(scores, beyond), expected


def held_out_residuals(y: Floats, predicted: Floats) -> OutlierScores:
    misses = np.abs(y - predicted)
    scores = misses / max(np.quantile(misses, 0.68), _rounding(y))
    scores /= _relative_spread(predicted, scores)
    return OutlierScores(scores, discoveries(_p_values(scores, len(y) // 2), _LEVEL))


def least_trimmed_squares(X: Floats, y: Floats, seed: int) -> Floats:
    """The coefficients that best fit the better half of the rows, by concentration steps."""
    random = np.random.default_rng(seed)
    width = X.shape[1]
    sample = random.permutation(len(y))[: max(600, 8 * width)]
    X, y = X[sample], y[sample]
    half = (len(y) + width + 1) // 2
    varied = np.abs(robust_scores(X))
    varied = varied[:, np.median(varied, axis=0) > 0]
    central = [(varied**2).sum(axis=1), np.abs(y - np.median(y))]
    draws = int(np.clip(3e7 / (len(y) * width**2), 2, 150))
    subsets = np.vstack(
        [
            np.ones(len(y), bool),
            smallest(np.array(central), half),
            smallest(random.random((draws, len(y))), width + 1),
        ]
    )
    for step in range(10):
        chosen = subsets[:, None, :] * X.T
        grams = chosen @ X
        ridges = (1e-8 * np.diagonal(grams, axis1=1, axis2=2) + 1e-30)[:, None] * np.eye(width)
        coefficients = np.linalg.solve(grams + ridges, (chosen @ y)[..., None])[..., 0]
        squares = (y - coefficients @ X.T) ** 2
        subsets = smallest(squares, half)
        best = np.argsort((squares * subsets).sum(axis=1))
        if step == 2:
            subsets = subsets[best[: 1 + draws // 15]]
    return coefficients[best[0]]


def _relative_spread(expected: Floats, scores: Floats) -> Floats | float:
    """How much wider than usual the errors run at each fitted value.

    The trend is a Theil-Sen line through ten bins, which a cluster of outliers cannot bend.
    """
    if len(scores) < ROWS_FOR_A_TREND:
        return 1.0
    order = np.argsort(expected)
    spreads = np.log([np.median(scores[part]) + 1e-9 for part in np.array_split(order, 10)])
    places = np.arange(10) + 0.5
    first, second = np.triu_indices(10, 1)
    slope = np.median((spreads[second] - spreads[first]) / (second - first))
    trend = np.median(spreads - slope * places) + slope * np.linspace(0, 10, len(order))
    widening = np.empty(len(order))
    widening[order] = np.maximum(np.exp(trend) / 0.6745, 1)
    return widening


def _rounding(y: Floats) -> float:
    """Half the usual step between values. No error scale can be trusted below it."""
    steps = np.diff(np.unique(y))
    return float(np.median(steps)) / 2 if len(steps) else 1.0


def _p_values(scores: Floats, freedom: Ints | int) -> Floats:
    p_values, large = np.ones(len(scores)), scores > 2
    p_values[large] = 2 * stdtr(np.broadcast_to(freedom, len(scores))[large], -scores[large])
    return p_values
