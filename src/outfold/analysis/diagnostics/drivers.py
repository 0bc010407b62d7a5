"""Which rows drive the reference fit, which only seem to, and what the fit is without them."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.design import Design
from outfold.analysis.diagnostics.fits import Fit, fit_model, log_losses, squared_lengths
from outfold.analysis.diagnostics.flags import Flag, figure, finding_of, positions_of, ranked
from outfold.analysis.diagnostics.influence import Influence, dfbetas, influence_of
from outfold.analysis.diagnostics.outliers import Roles
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding

_MAX_LISTED = 100


@dataclass(frozen=True)
class Refit:
    """The reference model without the outliers and the influential rows."""

    removed: int
    coefficients: Floats
    # Each coefficient's change, in standard errors of the fit to all rows.
    shifts: Floats
    # Leave-one-out RMSE or log loss on the rows that stay, with and without the others in the fit.
    score_with: float
    score_without: float


@dataclass(frozen=True)
class Drivers:
    influence: Influence
    limit: float
    flags: tuple[Flag, ...]
    # Rows that Cook's distance blames, though they agree with the rows that are no outliers.
    blameless: tuple[Flag, ...]
    refit: Refit | None
    # The rows with the largest Cook's distances, and their DFBETAS for each term.
    leading: Ints
    dfbetas: Floats

    def finding(self, rows: Ints) -> Finding:
        cleared = ""
        if self.blameless:
            more = len(self.blameless) - 1
            cleared = (
                f" Cook's distance is also large for row {rows[self.blameless[0].position]} "
                f"({self.blameless[0].score:.3f}){f' and {more} more' if more else ''}, but "
                "harmlessly: the robust fit agrees with them."
            )
        if not self.flags or self.refit is None:
            message = "No single row drives the reference model." + cleared
            cooks = float(self.influence.cooks.max())
            return Finding("influential", "passed", message, value=cooks, threshold=self.limit)
        advice = (
            f"Without the {self.refit.removed:,} flagged, a coefficient moves by "
            f"{np.abs(self.refit.shifts).max():.1f} standard errors and the error on the other "
            f"rows goes from {figure(self.refit.score_with)} to {figure(self.refit.score_without)}."
        )
        what = "Driving the reference model"
        return finding_of("influential", self.flags, rows, what, advice + cleared)


def find_drivers(design: Design, y: Floats, weights: Floats, fit: Fit, roles: Roles) -> Drivers:
    X = design.X
    rows, width = X.shape
    influence = influence_of(X, fit)
    # The usual 8 / (n - 2p) shrinks with n, so the floor keeps trifles out of a large table's list.
    limit = max(8 / max(rows - 2 * width, 8), 0.1)
    outlying = roles.outlying.copy()
    unmasked = influence.cooks
    if outlying.any() and not fit.logistic and rows - outlying.sum() > width + 2:
        unmasked = _unmasked_cooks(X, y, weights, outlying)
    blamed = influence.cooks > limit
    # A remote row that the others predict well steadies the fit, unless it all but decides it.
    driving = (outlying | blamed) & (unmasked > np.where(roles.agreeing, 1.0, limit))

    def flags(mask: Ints, scores: Floats) -> tuple[Flag, ...]:
        positions = np.flatnonzero(mask)
        positions = positions[np.argsort(-scores[positions])[:_MAX_LISTED]]
        shifts = dfbetas(X, fit, influence, positions)
        return ranked(
            _flag(design, int(at), influence.cooks[at], scores[at], shift)
            for at, shift in zip(positions, shifts, strict=True)
        )

    driving_flags = flags(driving, unmasked)
    outlying[positions_of(driving_flags)] = True
    refit = None
    if outlying.any() and rows - outlying.sum() > width + 2:
        refit = _refit(X, y, weights, fit, influence, ~outlying)
    blameless = flags(blamed & ~outlying & ~driving, influence.cooks)
    leading = np.argsort(-influence.cooks, kind="stable")[:10]
    shifts = dfbetas(X, fit, influence, leading)[:, 1:]
    return Drivers(
        influence, limit, driving_flags if refit else (), blameless, refit, leading, shifts
    )


def _unmasked_cooks(X: Floats, y: Floats, weights: Floats, outlying: Ints) -> Floats:
    """Each row's Cook's distance when no outlier but itself is in the fit."""
    fit = fit_model(X, y, weights * ~outlying, logistic=False)
    reach = weights * squared_lengths(X, fit.whitener)
    factor = np.where(outlying, reach / (1 + reach), reach / np.maximum(1 - reach, 1e-6) ** 2)
    variance = max(fit.deviance / (fit.freedom - outlying.sum()), 1e-12 * y.var())
    return weights * (y - fit.linear) ** 2 * factor / (variance * X.shape[1])


def _flag(design: Design, at: int, cooks: float, score: float, shifts: Floats) -> Flag:
    most = int(np.abs(shifts[1:]).argmax())
    term = design.terms[most]
    reason = f"Cook's distance is {cooks:.3f}"
    if score > 2 * cooks:
        reason += f" ({figure(score)} once no other outlier hides it)"
    reason += f" and the coefficient of {term.name} moves {shifts[most + 1]:+.2f} standard errors"
    return Flag(at, "Cook's distance", score, reason, (term.column,))


def _refit(
    X: Floats, y: Floats, weights: Floats, fit: Fit, influence: Influence, kept: Ints
) -> Refit:
    without = fit_model(X, y, weights * kept, fit.logistic, start=fit.coefficients)

    def score(linear: Floats) -> float:
        if fit.logistic:
            losses = np.minimum(log_losses(y, linear), -np.log(1e-7))
            return float(np.average(losses[kept], weights=weights[kept]))
        return float(np.sqrt(np.average((y - linear)[kept] ** 2, weights=weights[kept])))

    return Refit(
        int(np.count_nonzero(~kept)),
        without.coefficients,
        (without.coefficients - fit.coefficients) / np.sqrt(np.diag(fit.covariance)),
        score(influence.left_out),
        score(influence_of(X, without).left_out),
    )
