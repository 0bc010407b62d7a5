"""Influential rows of the GLM, by Cook's distance with other outliers set aside, and a refit."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.flagged_rows import FlaggedRow, finding_of, positions_of, ranked
from outfold.analysis.diagnostics.glm_fit import GlmFit, fit_glm, squared_lengths
from outfold.analysis.diagnostics.influence import Influence, dfbetas, influence_of
from outfold.analysis.diagnostics.outliers import OutlierMasks
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.rounding import figure, number

_LEADING = 10  # rows whose measures are all shown
# The usual limit of 8 / (n - 2p) shrinks with n. This floor keeps a large table's list short.
_MIN_COOKS = 0.1
_DECISIVE_COOKS = 1.0  # the textbook limit, at which even a good leverage point is listed


@dataclass(frozen=True)
class CleanRefit:
    """The GLM without the outliers and the influential rows."""

    removed: int
    coefficients: Floats
    # Each coefficient's change, in standard errors of the fit to all rows.
    shifts: Floats
    # The leave-one-out loss on the rows that stay, with and without the others in the fit.
    score_with: float
    score_without: float


@dataclass(frozen=True)
class InfluentialRows:
    influence: Influence
    limit: float
    # Each row's Cook's distance in a fit that has no other outlier, which `limit` applies to.
    unmasked: Floats
    # The outliers that this GLM was given.
    outlying: Ints
    flags: tuple[FlaggedRow, ...]
    # Rows with a large Cook's distance that nevertheless agree with the robust fit.
    harmless: tuple[FlaggedRow, ...]
    refit: CleanRefit | None
    # The rows with the largest Cook's distances or the most influence, and their DFBETAS.
    leading: Ints
    dfbetas: Floats

    @property
    def finding(self) -> Finding:
        cleared = ""
        if self.harmless:
            more = len(self.harmless) - 1
            cleared = (
                f" Cook's distance is above {figure(self.limit)} for row {self.harmless[0].row} "
                f"({number(self.harmless[0].score, 4)}){f' and {more:,} more' if more else ''}, "
                "but harmlessly: the fit without the outliers agrees with such rows."
            )
        if not self.flags or self.refit is None:
            cooks = float(self.influence.cooks.max())
            message = "No row has undue influence on the GLM." + (
                cleared
                or f" The largest Cook's distance is {number(cooks, 4)}, against a cut-off of "
                f"{figure(self.limit)}."
            )
            high = cooks > self.limit
            return Finding("influential", "passed", message, (), (), cooks, self.limit, note=high)
        before, after = figure(self.refit.score_with, 4), figure(self.refit.score_without, 4)
        advice = (
            f"Refitting without the outlying or influential rows ({self.refit.removed:,}) moves a "
            f"coefficient by up to {np.abs(self.refit.shifts[1:]).max():.2f} standard errors, and "
            f"takes the other rows' leave-one-out error from {before} to {after}."
        )
        return finding_of("influential", self.flags, "Influential in the GLM", advice + cleared)


def find_influential_rows(
    problem: Problem, design: DesignMatrix, fit: GlmFit, masks: OutlierMasks
) -> InfluentialRows:
    X, y, weights = design.X, problem.y, problem.weights
    rows, width = X.shape
    influence = influence_of(X, fit)
    limit = max(8 / max(rows - 2 * width, 8), _MIN_COOKS)
    outlying = masks.outlying.copy()
    unmasked = influence.cooks
    if outlying.any() and fit.gaussian and rows - outlying.sum() > width + 2:
        unmasked = _unmasked_cooks(X, y, weights, outlying)
    large = influence.cooks > limit
    influential = (outlying | large) & (unmasked > np.where(masks.agreeing, _DECISIVE_COOKS, limit))

    def flags(mask: Ints, scores: Floats) -> tuple[FlaggedRow, ...]:
        positions = np.flatnonzero(mask)
        positions = positions[np.argsort(-scores[positions])]
        shifts = dfbetas(X, fit, influence, positions)
        return ranked(
            _flag(design, int(at), problem.rows[at], influence.cooks[at], scores[at], shift)
            for at, shift in zip(positions, shifts, strict=True)
        )

    listed = flags(influential, unmasked)
    outlying[positions_of(listed)] = True
    refit = None
    if outlying.any() and rows - outlying.sum() > width + 2:
        refit = _refit(X, y, weights, fit, influence, ~outlying)
    harmless = flags(large & ~outlying & ~influential, influence.cooks)
    largest = np.argsort(-influence.cooks, kind="stable")[:_LEADING]
    leading = np.union1d(largest, positions_of(listed[:_LEADING]))
    leading = leading[np.argsort(-influence.cooks[leading], kind="stable")]
    shifts = dfbetas(X, fit, influence, leading)[:, 1:]
    return InfluentialRows(
        influence,
        limit,
        unmasked,
        masks.outlying,
        listed if refit else (),
        harmless,
        refit,
        leading,
        shifts,
    )


def _unmasked_cooks(X: Floats, y: Floats, weights: Floats, outlying: Ints) -> Floats:
    """Each row's Cook's distance when no outlier but itself is in the fit."""
    fit = fit_glm(X, y, weights * ~outlying, logistic=False)
    reach = weights * squared_lengths(X, fit.whitener)
    factor = np.where(outlying, reach / (1 + reach), reach / np.maximum(1 - reach, 1e-6) ** 2)
    variance = max(fit.deviance / (fit.freedom - outlying.sum()), 1e-12 * y.var())
    return weights * (y - fit.linear) ** 2 * factor / (variance * X.shape[1])


def _flag(
    design: DesignMatrix, at: int, row: int, cooks: float, score: float, shifts: Floats
) -> FlaggedRow:
    most = int(np.abs(shifts[1:]).argmax())
    term = design.terms[most]
    reason = f"Cook's distance is {number(cooks, 4)}"
    if number(score, 4) != number(cooks, 4):
        reason += f" (unmasked, with the outliers left out, {number(score, 4)})"
    # Other outliers can mask a row so well that it moves nothing while they are in the fit.
    if shift := round(shifts[most + 1], 2):
        reason += f" and the row moves the coefficient of {term.name} by {shift:+} standard errors"
    return FlaggedRow(at, row, "unmasked influence", score, reason, (term.column,))


def _refit(
    X: Floats, y: Floats, weights: Floats, fit: GlmFit, influence: Influence, kept: Ints
) -> CleanRefit:
    without = fit.again(X, y, weights * kept, fit.coefficients)

    def score(linear: Floats) -> float:
        return fit.as_score(fit.held_out_losses(y, linear, y)[kept], weights[kept])

    return CleanRefit(
        int(np.count_nonzero(~kept)),
        without.coefficients,
        (without.coefficients - fit.coefficients) / np.sqrt(np.diag(fit.covariance)),
        score(influence.left_out),
        score(influence_of(X, without).left_out),
    )
