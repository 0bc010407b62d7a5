"""A spline smooth of the residuals, and a robust score test for curvature."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from outfold.analysis.diagnostics.glm_fit import GlmFit, whitener_of
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import Z_95, group_sums

# A curve must be significant, and hold a share of the residual variance that is worth a warning.
LEVEL, MIN_SHARE = 0.01, 0.01
_MIN_UNITS = 30  # the cluster sandwich is unreliable with fewer groups


@dataclass(frozen=True)
class ResidualCurve:
    # The feature that the residuals run along, or None for the fitted values.
    column: str | None
    share: float
    # Adjusted for the number of curves tried.
    p_value: float
    x: Floats
    residuals: Floats
    grid: Floats
    smooth: Floats
    margin: Floats

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL and self.share >= MIN_SHARE


def find_curves(
    X: Floats, fit: GlmFit, features: dict[str, Floats], units: Ints | None
) -> tuple[ResidualCurve, ...]:
    """Along the fitted values, then along each feature from the most curved down."""
    along: dict[str | None, Floats] = {None: fit.linear}
    # With one term the fitted values are that feature again.
    if X.shape[1] > 2:
        along |= features.items()
    whitened = X * fit.roots[:, None] @ fit.whitener
    first, *rest = (_curve(name, x, whitened, fit, units, len(along)) for name, x in along.items())
    return first, *sorted(rest, key=lambda curve: (not curve.significant, -curve.share))


def _curve(
    column: str | None, x: Floats, whitened: Floats, fit: GlmFit, units: Ints | None, tried: int
) -> ResidualCurve:
    """A score test for adding a spline in x. Its sandwich form needs no constant variance."""
    count = 5 if len(x) >= 30 else 3
    knots = np.unique(np.quantile(x, np.linspace(0.05, 0.95, count)))
    basis = _spline(x, knots)
    share, p_value = 0.0, 1.0
    bends = basis[:, 2:] * fit.roots[:, None]
    size = np.sum(bends**2)
    bends -= whitened @ (whitened.T @ bends)
    if np.sum(bends**2) > 1e-10 * size:
        scores = bends * fit.residuals[:, None]
        total = scores.sum(axis=0)
        if units is not None and len(np.unique(units)) >= _MIN_UNITS:
            scores = group_sums(scores, units)[1]
        statistic = np.sum((total @ whitener_of(scores.T @ scores)) ** 2)
        p_value = min(tried * chdtrc(bends.shape[1], statistic), 1.0)
        share = np.sum((total @ whitener_of(bends.T @ bends)) ** 2) / fit.squares
    low, high = np.quantile(x, [0.002, 0.998])
    grid = np.linspace(low, high, 80)
    whitener = whitener_of(basis.T @ basis)
    basis, on_grid = basis @ whitener, _spline(grid, knots) @ whitener
    weights = fit.residuals @ basis
    errors = basis * (fit.residuals - basis @ weights)[:, None]
    margin = Z_95 * np.sqrt(np.abs(np.sum(on_grid @ (errors.T @ errors) * on_grid, axis=1)))
    return ResidualCurve(column, share, p_value, x, fit.residuals, grid, on_grid @ weights, margin)


def _spline(x: Floats, knots: Floats) -> Floats:
    """A natural cubic spline's basis: a constant, a line, and then the nonlinear terms."""
    span = knots[-1] - knots[0] or 1.0
    x, knots = (x - knots[0]) / span, (knots - knots[0]) / span
    cubes = np.maximum(x[:, None] - knots, 0)
    cubes = cubes * cubes * cubes
    pieces = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, pieces[:, :-1] - pieces[:, -1:]])
