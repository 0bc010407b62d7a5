"""Which diagnostic warnings are relevant to a delivered model.

Every real table has a few outliers and surprising labels, and is not quite linear. `diagnose`
warns of each. `train` marks those that do not affect its model as notes, with the reason.
"""

import numpy as np
from scipy.special import bdtrc, logit

from outfold.analysis.diagnostics.glm_fit import fit_glm
from outfold.analysis.diagnostics.label_errors import MIN_ODDS
from outfold.analysis.diagnostics.residual_curves import find_curves
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.analysis.diagnostics.terms import numeric_values
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem

_GLM_ONLY = "it concerns the descriptive GLM and not the delivered model"
_MAX_ROWS = 3_000  # bounds the time of the test for curves
# Outliers matter if one is this many standard deviations out, or if they are this share of the
# rows or, for a number, of the loss.
_EXTREME, _MANY, _COSTLY = 20.0, 0.01, 0.1
_MIN_CHANGE = 0.01  # influential rows matter if the GLM's error falls by this share without them
_MIN_INFORMATIVE = 0.05  # missingness matters if the target explains this share of it
# With correct labels and rows spread evenly over the log odds, this share of mistakes is flagged.
_FLAGGED_BY_CHANCE = np.log2(1 + 1 / MIN_ODDS)
# A large table must not turn a slight excess over that share into a warning.
_EXCESS, _LEVEL = 1.5, 0.01


def irrelevant_codes(
    found: Diagnosis, problem: Problem, held_out: tuple[Ints, Floats] | None, dependent: bool
) -> dict[str, str]:
    """The codes whose warning would not concern the delivered model, each with a clause why."""
    glms, missing = found.glms, found.missing
    reasons = dict.fromkeys(("unequal_variance", "collinearity", "lack_of_fit"), _GLM_ONLY)
    if dependent:
        reasons["serial_correlation"] = "the cross-validation already allows for dependent rows"
    refits = [glm.influential.refit for glm in glms if glm.influential.refit]
    if all(fit.score_without > (1 - _MIN_CHANGE) * fit.score_with for fit in refits):
        reasons["influential"] = _GLM_ONLY
    if missing and all(one.to_target.share < _MIN_INFORMATIVE for one in missing.mechanisms):
        reasons["informative_gaps"] = (
            f"the target explains under {_MIN_INFORMATIVE:.0%} of the variance of the missingness"
        )
    if held_out is not None:
        if _outliers_are_slight(found, problem, *held_out):
            reasons["outlier"] = "the outliers are too few and too mild to move the score"
        if found.label_errors and _are_chance(found.label_errors.count, problem, *held_out):
            reasons["mislabel"] = "correct labels would give about as many such rows by chance"
        if not _curve_remains(found, problem, *held_out):
            reasons["nonlinearity"] = "the delivered model's residuals show no significant curve"
    return reasons


def _outliers_are_slight(found: Diagnosis, problem: Problem, rows: Ints, held: Floats) -> bool:
    flags = found.outliers.flags if found.outliers else ()
    if len(flags) >= _MANY * len(found.rows) or any(flag.score >= _EXTREME for flag in flags):
        return False
    if problem.target.classes:
        return True
    losses = problem.weights[rows] * problem.target.row_losses(problem.y[rows], held)
    flagged = np.isin(problem.rows[rows], [flag.row for flag in flags])
    return bool(losses[flagged].sum() < _COSTLY * losses.sum())


def _are_chance(label_errors: int, problem: Problem, rows: Ints, held: Floats) -> bool:
    """A binomial test of the flagged share of the model's mistakes."""
    mistakes = np.count_nonzero(held.argmax(axis=1) != problem.y[rows])
    return bool(bdtrc(label_errors - 1, mistakes, _EXCESS * _FLAGGED_BY_CHANCE) > _LEVEL)


def _curve_remains(found: Diagnosis, problem: Problem, rows: Ints, held: Floats) -> bool:
    """Repeats the GLM's test of nonlinearity on the delivered model's held-out errors."""
    raised = [glm.nonlinearity.finding for glm in found.glms if glm.nonlinearity.finding.raised]
    if not raised:
        return False
    some = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]
    part, logistic = problem.take(rows[some]), bool(problem.target.classes)
    y, fitted = part.y, held[some, 0]
    if logistic:
        label = np.argsort(np.bincount(problem.y), kind="stable")[-2]
        y, fitted = 1.0 * (y == label), logit(held[some, label].clip(1e-6, 1 - 1e-6))
    elif problem.target.deviance:
        fitted = np.log(fitted)
    along = {}
    for name in raised[0].columns:
        values = numeric_values(part.features[name])
        if values is not None and (known := np.isfinite(values)).any():
            along[name] = np.where(known, values - np.median(values[known]), 0)
    X = np.column_stack([np.ones(len(y)), fitted - fitted.mean(), *along.values()])
    fit = fit_glm(X, y, part.weights, logistic, log_link=problem.target.deviance)
    return fit.deviance > 0 and any(c.significant for c in find_curves(X, fit, along, None))
