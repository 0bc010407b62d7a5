"""Outliers: rows with an outlying residual or, where the target has none, outlying features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from outfold.analysis.count_distribution import fit_distribution
from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.feature_outliers import find_feature_outliers
from outfold.analysis.diagnostics.flagged_rows import FlaggedRow, finding_of, positions_of, ranked
from outfold.analysis.diagnostics.glm_fit import fit_glm
from outfold.analysis.diagnostics.outlier_cutoffs import FEW, READABLE, OutlierScores
from outfold.analysis.diagnostics.residual_outliers import (
    ROWS_FOR_A_TREND,
    held_out_residuals,
    robust_residuals,
)
from outfold.analysis.diagnostics.terms import SPIKE_SHARE
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import CATALOGUE, Finding
from outfold.core.problem import Problem
from outfold.core.problem_types.counts import Deviance
from outfold.core.rounding import figure

MIN_ROWS = 10  # fewer have no bulk for a row to stand apart from
_MAX_AGREEING = 2.5  # the customary cut-off for a robust standardised residual
# Out-of-fold residuals replace the linear ones if their median size is below this share of those.
_NONLINEAR_BELOW = 0.85
# The chance of any false alarm among counts or amounts. It is low, as their tails are often longer
# than the fitted distribution's.
_TAIL_LEVEL = 0.001


@dataclass(frozen=True)
class OutlierMasks:
    """Masks of the outliers, and of the good leverage points that the other rows predict well."""

    outlying: Ints
    agreeing: Ints

    def take(self, positions: Ints) -> "OutlierMasks":
        return OutlierMasks(self.outlying[positions], self.agreeing[positions])


@dataclass(frozen=True)
class Outliers:
    flags: tuple[FlaggedRow, ...]
    # Good leverage points: feature outliers whose target still follows the robust fit.
    good_leverage: tuple[FlaggedRow, ...] = ()
    distances: Floats | None = None
    # Signed and studentised; from the held-out predictions where those beat a linear fit.
    residuals: Floats | None = None
    # How many unflagged rows have an error beyond the limit for normal errors.
    long_tail: int = 0
    # The positions of further outliers and good leverage points, beyond a readable list.
    unlisted: Ints = field(default_factory=lambda: np.arange(0))
    unlisted_leverage: Ints = field(default_factory=lambda: np.arange(0))
    # Counts and amounts have quantile residuals, of which those below the median are 0.
    upper_tail: bool = False

    @property
    def count(self) -> int:
        return len(self.flags) + len(self.unlisted)

    def masks(self, count: int) -> OutlierMasks:
        outlying, agreeing = np.zeros((2, count), bool)
        outlying[positions_of(self.flags)] = True
        if self.residuals is not None:
            good_leverage = positions_of(self.good_leverage)
            agreeing[good_leverage] = np.abs(self.residuals[good_leverage]) < _MAX_AGREEING
        return OutlierMasks(outlying, agreeing)

    def finding(self, searched: int, total: int) -> Finding:
        tail = ""
        if self.long_tail > FEW:
            tail = (
                f" The residuals are heavy-tailed: {self.long_tail:,} rows that are not flagged "
                "would be extreme for normal errors."
            )
        if searched < total:
            tail += f" The search covered {searched:,} of the {total:,} rows."
        if not self.flags:
            message = "No row is a significant outlier, allowing for multiple testing."
            return Finding("outlier", "passed", message + tail, note=self.long_tail > FEW)
        advice = CATALOGUE["outlier"].remedy
        if self.count > 2 * READABLE:
            advice = "So many may be a population of their own, rather than errors. " + advice
        if len(self.unlisted):
            advice = f"The {len(self.flags):,} most extreme are listed. " + advice
        return finding_of("outlier", self.flags, "Outliers", advice + tail, self.count)


def leverage_finding(harmless: Sequence[FlaggedRow], count: int) -> Finding:
    """Lists the good leverage points. It never warns."""
    advice = "Such a row has unusual features, but its target follows the robust fit."
    finding = finding_of("harmless_leverage", harmless, "Good leverage points", advice, count)
    return replace(finding, status="passed")


def find_outliers(
    problem: Problem, design: DesignMatrix, predicted: Floats | None, seed: int
) -> Outliers:
    """`predicted` holds a regression's out-of-fold predictions, with NaN where a row has none."""
    in_features = find_feature_outliers(problem, design, seed)
    y = problem.y
    # Classes have no residuals, and relevance is comparable only within a query.
    numeric = not (problem.target.classes or problem.target.type.has_queries)
    judged = _outside_point_mass(y) if numeric else np.array([], int)
    if len(judged) < max(MIN_ROWS, design.X.shape[1] + 5):
        return Outliers(
            in_features.flags, distances=in_features.distances, unlisted=in_features.unlisted
        )
    if loss := problem.target.deviance:
        y, method = problem.totals, "quantile residual"
        linear, fitted = _quantile_residuals(problem, design.X, loss)
    else:
        X, method = design.X if len(judged) == len(y) else design.X[judged], "robust regression"
        linear, fitted = _spread_over(len(y), judged, *robust_residuals(X, y[judged], seed))
    found, expected = linear, fitted
    if predicted is not None and not loss:
        scored = judged[np.isfinite(predicted[judged])]
        flexible, straight = (np.abs(y[scored] - guess[scored]) for guess in (predicted, fitted))
        # Where the relation is plainly not linear, a line's residuals would blame the bend.
        enough = len(scored) >= ROWS_FOR_A_TREND
        if enough and np.median(flexible) < _NONLINEAR_BELOW * np.median(straight):
            held_out = held_out_residuals(y[scored], predicted[scored])
            found, expected = _spread_over(len(y), scored, held_out, predicted[scored])
            method = "out-of-fold residual"
    good_leverage = {flag.position: flag for flag in in_features.flags}
    name = problem.target.name

    def flag(at: int, method: str, scores: Floats, expected: Floats) -> FlaggedRow:
        reason = f"{name} is {figure(y[at], 4)} where {figure(expected[at], 4)} is expected"
        columns: tuple[str, ...] = (name,)
        if also := good_leverage.pop(at, None):
            reason, columns = f"{reason}; {also.reason}", (name, *also.columns)
        return FlaggedRow(at, problem.rows[at], method, scores[at], reason, columns)

    listed, unlisted = found.shortlist()
    flags = [flag(at, method, found.scores, expected) for at in listed]
    # A flexible model can learn a distant cluster of errors, which the robust line does not.
    cluster = [at for at in linear.shortlist()[0] if at in good_leverage]
    flags += [flag(at, "robust regression", linear.scores, fitted) for at in cluster]
    unlisted = np.setdiff1d(unlisted, positions_of(flags))
    outlying = linear.beyond.copy()
    outlying[np.r_[positions_of(flags), unlisted]] = True
    return Outliers(
        ranked(flags),
        tuple(item for at, item in good_leverage.items() if not outlying[at]),
        in_features.distances,
        found.scores * np.sign(y - expected),
        max(int(found.beyond.sum()) - len(flags) - len(unlisted), 0),
        unlisted,
        in_features.unlisted[~outlying[in_features.unlisted]],
        upper_tail=bool(loss),
    )


def _quantile_residuals(
    problem: Problem, X: Floats, loss: Deviance
) -> tuple[OutlierScores, Floats]:
    """Each total's upper tail probability as a normal score, and the GLM's expected totals."""
    fit = fit_glm(X, problem.y, problem.weights, False, log_link=loss)
    exposure, totals = problem.exposure, problem.totals
    # A level without an event has a fitted rate of 0, which has no logarithm.
    rates = np.exp(fit.linear).clip(1e-9 * problem.y.mean(), problem.y.max())
    below, _ = fit_distribution(totals, rates, exposure, loss.power).cdf(totals, rates, exposure)
    tails = (1 - below).clip(1e-16, 0.5)
    return OutlierScores(-ndtri(tails), tails < _TAIL_LEVEL / len(tails)), rates * exposure


def _outside_point_mass(y: Floats) -> Ints:
    """All rows but those of a very common value (no claim, say), to which a fit would cling."""
    values, counts = np.unique(y, return_counts=True)
    if counts.max() > SPIKE_SHARE * len(y):
        return np.flatnonzero(y != values[counts.argmax()])
    return np.arange(len(y))


def _spread_over(
    count: int, positions: Ints, found: OutlierScores, expected: Floats
) -> tuple[OutlierScores, Floats]:
    scores, beyond, everywhere = np.zeros(count), np.zeros(count, bool), np.full(count, np.nan)
    scores[positions], beyond[positions] = found.scores, found.beyond
    everywhere[positions] = expected
    return OutlierScores(scores, beyond), everywhere
