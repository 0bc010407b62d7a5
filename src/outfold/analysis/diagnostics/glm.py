"""The GLM of a table (linear, logistic or log-link), with its influence, tests and coefficients."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.diagnostics import assumptions
from outfold.analysis.diagnostics.assumptions import AssumptionTest
from outfold.analysis.diagnostics.coefficients import Coefficients, estimate_coefficients
from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.glm_fit import deviance_explained, fit_glm
from outfold.analysis.diagnostics.influential_rows import InfluentialRows, find_influential_rows
from outfold.analysis.diagnostics.information_criteria import InformationCriteria, criteria_of
from outfold.analysis.diagnostics.nonlinearity import Nonlinearity, check_nonlinearity
from outfold.analysis.diagnostics.outliers import OutlierMasks
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.problem_types.counts import Deviance
from outfold.core.settings.analysis import InferenceSettings

# Rubin's rules allow for the number of imputations, so a large table can make do with fewer.
_IMPUTED_CELLS, _MIN_IMPUTATIONS = 20_000_000, 5


@dataclass(frozen=True)
class WorkLimits:
    """How much work a diagnosis may do."""

    terms: int
    # Rows x terms. A larger table is sampled.
    cells: int
    # Rows for the tests of nonlinearity.
    nonlinearity_rows: int
    imputations: int
    # How many classes are each compared with the commonest.
    contrasts: int


@dataclass(frozen=True)
class RowDependence:
    """How rows may depend on one another."""

    # The group or block of each row, if rows depend on one another.
    units: Ints | None
    # What sorts the rows for the test of serial correlation, and its name.
    sequence: Floats
    ordering: str

    def take(self, positions: Ints) -> "RowDependence":
        units = None if self.units is None else self.units[positions]
        return RowDependence(units, self.sequence[positions], self.ordering)


@dataclass(frozen=True)
class GlmSummary:
    # What is modelled, such as "price" or "the log odds of 'bad' against 'good'".
    subject: str
    rows: Ints
    left_out: dict[str, str]
    logistic: bool
    log_link: Deviance | None
    loss_name: str
    explained: float
    effects: Floats
    influential: InfluentialRows
    nonlinearity: Nonlinearity
    checks: list[AssumptionTest]
    inflation: Floats
    coefficients: Coefficients
    criteria: InformationCriteria
    # The same for the model with no features.
    null_criteria: InformationCriteria

    @property
    def findings(self) -> tuple[Finding, ...]:
        checked = [check.finding for check in self.checks if check.finding]
        return self.influential.finding, self.nonlinearity.finding, *checked


def summarise_glm(
    problem: Problem,
    design: DesignMatrix,
    dependence: RowDependence,
    masks: OutlierMasks,
    settings: InferenceSettings,
    limits: WorkLimits,
) -> GlmSummary | str:
    """For a numeric or binary target. A string is the reason why no GLM can be fitted."""
    target, X, weights = problem.target, design.X, problem.weights
    logistic, y, subject = bool(target.classes), problem.y.astype(float), target.name
    if target.classes:
        positive = target.positive or 0
        y = (problem.y == positive).astype(float)
        sides = [repr(str(target.classes[at])) for at in (positive, 1 - positive)]
        subject = f"the log odds of {sides[0]} against {sides[1]}"
    elif target.exposure:
        subject = f"{target.name} per unit of {target.exposure}"
    if not design.terms:
        return "No column can enter a GLM, which takes numbers, dates and categories."
    if np.ptp(y) == 0 or len(y) < X.shape[1] + 4:
        return f"{len(y)} rows are too few for a GLM of {subject}."
    log_link = target.deviance
    fit = fit_glm(X, y, weights, logistic, log_link=log_link)
    share = deviance_explained(y, weights, fit)
    if share > 1 - (1e-5 if logistic else 1e-9 if log_link else 1e-14):
        return f"The columns determine {subject} exactly, so there are no errors to study."
    inflation = assumptions.inflation_factors(X)
    order = np.argsort(dependence.sequence, kind="stable")
    if logistic:
        checks = [assumptions.goodness_of_fit(y, fit)]
    elif log_link:
        exposure = float(problem.exposure.mean() / weights.mean())
        checks = [assumptions.overdispersion(fit, exposure)] if log_link.power == 1 else []
    else:
        checks = [assumptions.constant_variance(X, fit), assumptions.normal_errors(fit)]
    checks += (
        assumptions.serial_correlation(fit, order, dependence.ordering),
        assumptions.collinearity(design, inflation),
    )
    draws = int(np.clip(_IMPUTED_CELLS // X.size, _MIN_IMPUTATIONS, limits.imputations))
    kind, units = settings.coefficient_intervals, dependence.units
    coded = replace(problem, y=y)
    return GlmSummary(
        subject,
        problem.rows,
        design.left_out,
        logistic,
        log_link,
        fit.loss_name,
        share,
        fit.coefficients[1:],
        find_influential_rows(coded, design, fit, masks),
        check_nonlinearity(
            coded, design, fit, units, masks.outlying, limits.nonlinearity_rows, settings.seed
        ),
        checks,
        inflation,
        estimate_coefficients(
            design, y, weights, logistic, units, kind, draws, settings.seed, log_link
        ),
        criteria_of(y, weights, fit, fit.dispersion),
        criteria_of(y, weights, fit.again(X[:, :1], y, weights), fit.dispersion),
    )
