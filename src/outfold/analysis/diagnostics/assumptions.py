"""Tests of the GLM's assumptions. A warning needs effect size as well as significance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, expit, ndtr

from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.glm_fit import GlmFit, fit_glm, whitener_of
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.rounding import figure, p_text

LEVEL = 0.001  # strict, since every table gets several tests
# The least effects worth a warning: a ratio of error sizes, a difference of rates, a correlation.
_MIN_RATIO, _MIN_MISFIT, _MIN_CORRELATION = 1.5, 0.02, 0.2
_MAX_INFLATION = 10.0  # the textbook limit for a variance inflation factor
_FAULTS = {
    "unequal_variance": "heteroscedasticity",
    "lack_of_fit": "lack of fit",
    "serial_correlation": "autocorrelation",
}


@dataclass(frozen=True)
class AssumptionTest:
    test: str
    # The size of the departure, in words.
    effect: str
    statistic: float
    p_value: float
    finding: Finding | None


def _judged(
    code: str, test: str, effect: str, p_value: float, size: float, least: float, advice: str
) -> Finding:
    """A warning if the departure is significant and large, and a note if it is only significant."""
    figures = f"{test} test, p = {p_text(p_value)}".replace("= <", "< ")
    if not p_value < LEVEL:
        message = f"The GLM shows no {_FAULTS[code]} at the {LEVEL} level ({figures})."
        return Finding(code, "passed", message, value=size, threshold=least)
    message = f"The GLM shows {_FAULTS[code]} ({figures}): {effect}."
    if abs(size) >= least:
        return Finding(code, "warned", f"{message} {advice}", value=size, threshold=least)
    message += " That is significant, but too small for a warning."
    return Finding(code, "passed", message, value=size, threshold=least, note=True)


def constant_variance(X: Floats, fit: GlmFit) -> AssumptionTest:
    """Koenker's form of the Breusch-Pagan test, which does not need normal errors."""
    squares = fit.residuals**2
    left = fit_glm(X, squares, np.ones(len(X)), logistic=False).deviance
    statistic = len(X) - left / max(squares.var(), 1e-300)
    p_value = chdtrc(X.shape[1] - 1, max(statistic, 0))
    # Rows are ordered by one half's trend and measured on the other, or noise would give a ratio.
    sizes, first = np.abs(fit.residuals), np.arange(len(X)) % 2 == 0
    trends = [fit_glm(X, sizes, 1.0 * half, logistic=False).linear for half in (~first, first)]
    thirds = np.array_split(np.argsort(np.where(first, *trends)), 3)
    ratio = float(sizes[thirds[2]].mean() / max(sizes[thirds[0]].mean(), 1e-300))
    effect = (
        f"residuals are {ratio:.1f} times as large in the noisiest third of rows as in the quietest"
    )
    advice = "Its default, robust intervals allow for that; likelihood intervals do not."
    finding = _judged(
        "unequal_variance", "Breusch-Pagan", effect, p_value, ratio, _MIN_RATIO, advice
    )
    return AssumptionTest("Constant variance (Breusch-Pagan)", effect, statistic, p_value, finding)


def normal_errors(fit: GlmFit) -> AssumptionTest:
    standard = (fit.residuals - fit.residuals.mean()) / fit.residuals.std()
    squares = standard * standard
    skew, excess = np.mean(squares * standard), np.mean(squares * squares) - 3
    statistic = len(standard) / 6 * (skew**2 + excess**2 / 4)
    effect = f"skewness {skew:.2f}, excess kurtosis {excess:.2f}"
    return AssumptionTest(
        "Normal errors (Jarque-Bera)", effect, statistic, chdtrc(2, statistic), None
    )


def goodness_of_fit(y: Floats, fit: GlmFit) -> AssumptionTest:
    """Hosmer and Lemeshow's comparison of observed and expected counts, in tenths by risk."""
    chance = expit(fit.linear)
    edges = np.quantile(chance, np.linspace(0.1, 0.9, 9))
    groups = np.unique(np.searchsorted(edges, chance), return_inverse=True)[1]
    sizes, expected = np.bincount(groups), np.bincount(groups, chance)
    excess = np.bincount(groups, y) - expected
    statistic = np.sum(excess**2 / np.maximum(expected * (1 - expected / sizes), 1e-9))
    p_value = chdtrc(max(len(sizes) - 2, 1), statistic)
    misfit = float(np.abs(excess).sum() / len(y))
    effect = f"observed and fitted rates differ by {100 * misfit:.1f} percentage points"
    advice = "It may lack a nonlinear term or an interaction."
    finding = _judged(
        "lack_of_fit", "Hosmer-Lemeshow", effect, p_value, misfit, _MIN_MISFIT, advice
    )
    return AssumptionTest("Goodness of fit (Hosmer-Lemeshow)", effect, statistic, p_value, finding)


def overdispersion(fit: GlmFit, mean_exposure: float) -> AssumptionTest:
    """Pearson's statistic of a Poisson fit, whose weights are exposures over their mean."""
    statistic = fit.squares * mean_exposure
    effect = (
        f"the variance is {figure(statistic / fit.freedom)} times the mean; the intervals allow "
        "for that"
    )
    p_value = chdtrc(fit.freedom, statistic)
    return AssumptionTest("Overdispersion (Pearson)", effect, statistic, p_value, None)


def serial_correlation(fit: GlmFit, order: Ints, ordering: str) -> AssumptionTest:
    residuals = fit.residuals[order]
    total = residuals @ residuals
    products = residuals[1:] * residuals[:-1]
    correlation = float(products.sum() / total)
    # The products' own spread, so that unequal variance is not taken for correlation.
    p_value = 2 * ndtr(-abs(products.sum()) / max(np.linalg.norm(products), 1e-300))
    effect = f"in {ordering}, the residuals' lag-1 autocorrelation is {correlation:z.2f}"
    advice = (
        "Unless the rows were merely sorted by the target, they are not independent: --time or "
        "--group makes folds and intervals allow for that."
    )
    test, least = "Durbin-Watson", _MIN_CORRELATION
    finding = _judged("serial_correlation", test, effect, p_value, correlation, least, advice)
    statistic = np.sum(np.diff(residuals) ** 2) / total
    return AssumptionTest("Serial correlation (Durbin-Watson)", effect, statistic, p_value, finding)


def inflation_factors(X: Floats) -> Floats:
    """How many times the other terms inflate the variance of each term's coefficient."""
    gram = X.T @ X
    gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / len(X)
    return np.diag(gram) * np.sum(whitener_of(gram) ** 2, axis=1)


def collinearity(design: DesignMatrix, factors: Floats) -> AssumptionTest:
    largest = float(factors.max())
    high = [design.terms[at] for at in np.argsort(-factors) if factors[at] > _MAX_INFLATION]
    effect = f"collinearity widens a coefficient's interval up to {np.sqrt(largest):,.1f} times"
    columns = tuple(dict.fromkeys(term.column for term in high))
    message = ""
    if high:
        message = (
            f"Other columns nearly determine {listing(columns)} (variance inflation factor up to "
            f"{figure(largest)}). Predictions do not suffer, but these coefficients cannot be "
            "interpreted one by one. "
        )
    if design.aliased:
        message += f"The GLM omits {listing(design.aliased)}, which other terms determine exactly."
    finding = Finding(
        "collinearity",
        "warned" if message else "passed",
        message.strip() or f"No variance inflation factor of the GLM is above {_MAX_INFLATION:g}.",
        columns,
        value=largest,
        threshold=_MAX_INFLATION,
    )
    return AssumptionTest("Collinearity (largest VIF)", effect, largest, np.nan, finding)
