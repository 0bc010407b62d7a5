"""One linear or logistic model of the table: fitted, checked and summed up."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.diagnostics import assumptions
from outfold.analysis.diagnostics.assumptions import Check
from outfold.analysis.diagnostics.coefficients import Coefficients, estimate
from outfold.analysis.diagnostics.criteria import Criteria, criteria_of
from outfold.analysis.diagnostics.design import Design
from outfold.analysis.diagnostics.drivers import Drivers, find_drivers
from outfold.analysis.diagnostics.fits import Fit, fit_model
from outfold.analysis.diagnostics.form import Form, check_form, explained
from outfold.analysis.diagnostics.outliers import Roles
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.diagnostics import InferenceSettings

_IMPUTED_CELLS, _MIN_IMPUTATIONS = 20_000_000, 5


@dataclass(frozen=True)
class Depth:
    """How much work a diagnosis may do."""

    terms: int
    # Rows x terms. A larger table is sampled.
    cells: int
    # Rows for judging the model's form, which a sample does well.
    form_rows: int
    imputations: int
    # How many classes are each compared with the commonest.
    contrasts: int


@dataclass(frozen=True)
class Structure:
    """How the rows hang together."""

    # The group or block of each row, if rows depend on one another.
    units: Ints | None
    # What sorts the rows for the test of serial correlation, and its name.
    sequence: Floats
    ordering: str

    def take(self, positions: Ints) -> "Structure":
        units = None if self.units is None else self.units[positions]
        return Structure(units, self.sequence[positions], self.ordering)


@dataclass(frozen=True)
class Reference:
    # What is modelled, such as "price" or "the log odds of 'bad' against 'good'".
    subject: str
    rows: Ints
    left_out: dict[str, str]
    logistic: bool
    explained: float
    effects: Floats
    drivers: Drivers
    form: Form
    checks: tuple[Check, ...]
    inflation: Floats
    coefficients: Coefficients
    criteria: Criteria
    # The same for the model with no features.
    null_criteria: Criteria

    @property
    def findings(self) -> tuple[Finding, ...]:
        checked = [check.finding for check in self.checks if check.finding]
        return self.drivers.finding(self.rows), self.form.finding, *checked


def fit_reference(
    problem: Problem,
    design: Design,
    structure: Structure,
    roles: Roles,
    settings: InferenceSettings,
    depth: Depth,
) -> Reference | str:
    """The study of a target of numbers or of two classes, or the reason why there can be none."""
    target, X, weights = problem.target, design.X, problem.weights
    logistic, y, subject = bool(target.classes), problem.y.astype(float), target.name
    if target.classes:
        positive = target.positive or 0
        y = (problem.y == positive).astype(float)
        sides = [repr(str(target.classes[at])) for at in (positive, 1 - positive)]
        subject = f"the log odds of {sides[0]} against {sides[1]}"
    if not design.terms:
        return "No column can enter a reference model, which takes numbers, dates and categories."
    if np.ptp(y) == 0 or len(y) < X.shape[1] + 4:
        return f"{len(y)} rows are too few for a reference model of {subject}."
    fit = fit_model(X, y, weights, logistic)
    share = explained(y, weights, fit)
    if share > 1 - (1e-5 if logistic else 1e-14):
        return f"The columns fix {subject} exactly, so there are no errors to study."
    inflation = assumptions.inflation_factors(X)
    order = np.argsort(structure.sequence, kind="stable")
    checks = (
        *_error_checks(X, y, fit),
        assumptions.serial_correlation(fit, order, structure.ordering),
        assumptions.collinearity(design, inflation),
    )
    # Rubin's rules allow for the number of imputations, so a large table can make do with fewer.
    draws = int(np.clip(_IMPUTED_CELLS // X.size, _MIN_IMPUTATIONS, depth.imputations))
    kind, units = settings.coefficient_intervals, structure.units
    return Reference(
        subject,
        problem.rows,
        design.left_out,
        logistic,
        share,
        fit.coefficients[1:],
        find_drivers(design, y, weights, fit, roles),
        _form(problem, design, y, fit, structure, roles, depth.form_rows, settings.seed),
        checks,
        inflation,
        estimate(design, y, weights, logistic, units, kind, draws, settings.seed),
        criteria_of(y, weights, fit),
        criteria_of(y, weights, fit_model(X[:, :1], y, weights, logistic)),
    )


def _error_checks(X: Floats, y: Floats, fit: Fit) -> tuple[Check, ...]:
    if fit.logistic:
        return (assumptions.goodness_of_fit(y, fit),)
    return assumptions.constant_variance(X, fit), assumptions.normal_errors(fit)


def _form(
    problem: Problem,
    design: Design,
    y: Floats,
    fit: Fit,
    structure: Structure,
    roles: Roles,
    max_rows: int,
    seed: int,
) -> Form:
    def among(positions: Ints) -> Form:
        part, matrix, targets = problem.take(positions), design.take(positions), y[positions]
        again = fit_model(matrix.X, targets, part.weights, fit.logistic, fit.coefficients)
        return check_form(part, matrix, targets, again, structure.take(positions).units, seed)

    sample = np.sort(np.random.default_rng(seed).permutation(len(y))[:max_rows])
    # A sample could not be fitted if it all but missed a rare class or value.
    if np.count_nonzero(y[sample] != np.median(y[sample])) < 50:
        sample = np.arange(len(y))
    form, clean = among(sample), sample[~roles.outlying[sample]]
    suspect = form.finding.raised and len(form.rounds) == 1 and not fit.logistic
    room = design.X.shape[1] + 4 <= len(clean) < len(sample) and np.ptp(y[clean]) > 0
    if suspect and room and not among(clean).finding.raised:
        message = f"{form.finding.message} The curve goes with the outliers, so check those first."
        return replace(form, finding=replace(form.finding, message=message))
    return form
