"""Which rows are outliers: those whose target is off, or whose values are odd and not harmless."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.design import Design
from outfold.analysis.diagnostics.flags import Flag, figure, finding_of, positions_of, ranked
from outfold.analysis.diagnostics.oddities import find_oddities
from outfold.analysis.diagnostics.residuals import (
    ROWS_FOR_A_TREND,
    held_out_residuals,
    robust_residuals,
)
from outfold.analysis.diagnostics.thresholds import READABLE, Extremes
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem

MIN_ROWS = 10


@dataclass(frozen=True)
class Roles:
    """Masks of the outliers, and of the remote rows whose targets the other rows predict well."""

    outlying: Ints
    agreeing: Ints

    def take(self, positions: Ints) -> "Roles":
        return Roles(self.outlying[positions], self.agreeing[positions])


@dataclass(frozen=True)
class Outliers:
    flags: tuple[Flag, ...] = ()
    # Rows with odd values whose target still follows the robust fit.
    remote: tuple[Flag, ...] = ()
    distances: Floats | None = None
    # Signed and studentised; from the held-out predictions where those beat a linear fit.
    residuals: Floats | None = None
    # How many unflagged rows have an error beyond the limit for normal errors.
    long_tail: int = 0

    def roles(self, count: int) -> Roles:
        outlying, agreeing = np.zeros((2, count), bool)
        outlying[positions_of(self.flags)] = True
        if self.residuals is not None:
            remote = positions_of(self.remote)
            agreeing[remote] = np.abs(self.residuals[remote]) < 2.5
        return Roles(outlying, agreeing)

    def finding(self, rows: Ints) -> Finding:
        tail = ""
        if self.long_tail > 10:
            tail = f" The errors have a long tail: {self.long_tail:,} unflagged rows are in it."
        if not self.flags:
            message = f"No row stands apart from the rest, allowing for {len(rows):,} rows."
            return Finding("outlier", "passed", message + tail)
        advice = "Check the source of each, or train with --outliers downweight."
        if len(self.flags) > 2 * READABLE:
            advice = "So many may be a population of their own, rather than errors. " + advice
        return finding_of("outlier", self.flags, rows, "Outliers", advice + tail)


def find_outliers(
    problem: Problem, design: Design, predicted: Floats | None, seed: int
) -> Outliers:
    """`predicted` holds a regression's out-of-fold predictions, with NaN where a row has none."""
    odd = find_oddities(problem, design, seed)
    y = problem.y
    judged = _off_the_spike(y) if problem.target.task == "regression" else np.array([], int)
    if len(judged) < max(MIN_ROWS, design.X.shape[1] + 5):
        return Outliers(odd.flags, distances=odd.distances)
    X = design.X if len(judged) == len(y) else design.X[judged]
    linear, fitted = _spread_over(len(y), judged, *robust_residuals(X, y[judged], seed))
    found, expected, method = linear, fitted, "robust regression"
    if predicted is not None:
        scored = judged[np.isfinite(predicted[judged])]
        misses = [np.abs(y[scored] - guess[scored]) for guess in (predicted, fitted)]
        # Where the relation is plainly not linear, a line's residuals would blame the bend.
        if len(scored) >= ROWS_FOR_A_TREND and np.median(misses[0]) < 0.85 * np.median(misses[1]):
            held_out = held_out_residuals(y[scored], predicted[scored])
            found, expected = _spread_over(len(y), scored, held_out, predicted[scored])
            method = "out-of-fold residual"
    remote = {flag.position: flag for flag in odd.flags}
    name = problem.target.name

    def flag(at: int, method: str, scores: Floats, expected: Floats) -> Flag:
        reason = f"{name} is {figure(y[at])} where {figure(expected[at])} is expected"
        if also := remote.pop(at, None):
            return Flag(at, method, scores[at], f"{reason}; {also.reason}", (name, *also.columns))
        return Flag(at, method, scores[at], reason, (name,))

    flags = [flag(at, method, found.scores, expected) for at in found.shortlist()]
    # A flexible model can learn a remote clump of errors, which the robust line does not.
    clump = [at for at in linear.shortlist() if at in remote]
    flags += [flag(at, "robust regression", linear.scores, fitted) for at in clump]
    return Outliers(
        ranked(flags),
        tuple(item for at, item in remote.items() if not linear.beyond[at]),
        odd.distances,
        found.scores * np.sign(y - expected),
        max(int(found.beyond.sum()) - len(flags), 0),
    )


def _off_the_spike(y: Floats) -> Ints:
    """All rows but those of a very common value (no claim, say), to which a fit would cling."""
    values, counts = np.unique(y, return_counts=True)
    if counts.max() > 0.3 * len(y):
        return np.flatnonzero(y != values[counts.argmax()])
    return np.arange(len(y))


def _spread_over(
    count: int, positions: Ints, found: Extremes, expected: Floats
) -> tuple[Extremes, Floats]:
    scores, beyond, everywhere = np.zeros(count), np.zeros(count, bool), np.full(count, np.nan)
    scores[positions], beyond[positions] = found.scores, found.beyond
    everywhere[positions] = expected
    return Extremes(scores, beyond), everywhere
