"""Which findings bear on a delivered model. `diagnose` raises every lead, and `train` only those.

Every real table has a few odd rows and surprising labels, and is no straight line.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtrc, logit

from outfold.analysis.diagnostics.curves import find_curves
from outfold.analysis.diagnostics.fits import fit_model
from outfold.analysis.diagnostics.labels import MIN_ODDS
from outfold.analysis.diagnostics.terms import numeric_values
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem

if TYPE_CHECKING:
    from outfold.analysis.diagnostics.run import Diagnosis

_YARDSTICK = "This says nothing against the delivered model."
_MAX_ROWS = 3_000
# Outliers matter if one is this many standard deviations out, or if they are this share of the
# rows or, for a number, of the squared error.
_WILD, _MANY, _COSTLY = 20.0, 0.01, 0.1
_MIN_CHANGE = 0.01
_TELLING_GAP = 0.05
# With correct labels and rows spread evenly over the log odds, this share of mistakes is doubted.
_DOUBTED_BY_CHANCE = np.log2(1 + 1 / MIN_ODDS)


def excuses(
    found: "Diagnosis", problem: Problem, held_out: tuple[Ints, Floats] | None, dependent: bool
) -> dict[str, str]:
    """For each code whose warning would ask nothing of the reader, the reason why."""
    excused = dict.fromkeys(("unequal_variance", "collinearity", "lack_of_fit"), _YARDSTICK)
    if dependent:
        excused["serial_correlation"] = "The folds allow for dependent rows already."
    if _drivers_are_slight(found):
        excused["influential"] = _YARDSTICK
    if found.missing and all(m.to_target.share < _TELLING_GAP for m in found.missing.mechanisms):
        excused["informative_gaps"] = "The link is weak, so little rests on it."
    if held_out is not None:
        if _outliers_are_slight(found, problem, *held_out):
            excused["outlier"] = "They are too few and too mild to move the score."
        if found.doubts and _doubts_are_chance(found.doubts.count, problem, *held_out):
            excused["mislabel"] = "Correct labels would give about as many surprises."
        if not _curve_remains(found, problem, *held_out):
            excused["nonlinearity"] = "The delivered model's errors show no such curve."
    return excused


def _drivers_are_slight(found: "Diagnosis") -> bool:
    refits = [each.drivers.refit for each in found.references if each.drivers.refit]
    return all(fit.score_without > (1 - _MIN_CHANGE) * fit.score_with for fit in refits)


def _outliers_are_slight(found: "Diagnosis", problem: Problem, rows: Ints, held: Floats) -> bool:
    flags = found.outliers.flags if found.outliers else ()
    if len(flags) >= _MANY * len(found.rows) or any(flag.score >= _WILD for flag in flags):
        return False
    if problem.target.classes:
        return True
    squares = (problem.y[rows] - held[:, 0]) ** 2
    flagged = np.isin(problem.rows[rows], found.rows[[flag.position for flag in flags]])
    return bool(squares[flagged].sum() < _COSTLY * squares.sum())


def _doubts_are_chance(doubted: int, problem: Problem, rows: Ints, held: Floats) -> bool:
    mistakes = np.count_nonzero(held.argmax(axis=1) != problem.y[rows])
    # A large table must not turn a slight excess into a warning.
    return bool(bdtrc(doubted - 1, mistakes, 1.5 * _DOUBTED_BY_CHANCE) > 0.01)


def _curve_remains(found: "Diagnosis", problem: Problem, rows: Ints, held: Floats) -> bool:
    """The reference model's test again, on the held-out errors of the delivered one."""
    forms = [each.form.finding for each in found.references if each.form.finding.raised]
    if not forms:
        return False
    some = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]
    part, logistic = problem.take(rows[some]), bool(problem.target.classes)
    y, fitted = part.y, held[some, 0]
    if logistic:
        label = np.argsort(np.bincount(problem.y), kind="stable")[-2]
        y, fitted = 1.0 * (y == label), logit(held[some, label].clip(1e-6, 1 - 1e-6))
    along = {}
    for name in forms[0].columns:
        if (values := numeric_values(part.features[name])) is not None and np.isfinite(
            values
        ).any():
            middle = np.median(values[np.isfinite(values)])
            along[name] = np.where(np.isfinite(values), values - middle, 0)
    X = np.column_stack([np.ones(len(y)), fitted - fitted.mean(), *along.values()])
    fit = fit_model(X, y, part.weights, logistic)
    return fit.deviance > 0 and any(curve.real for curve in find_curves(X, fit, along, None))
