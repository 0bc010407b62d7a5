"""Information criteria of a fit: AIC, BIC and a two-part description length."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.diagnostics.glm_fit import GlmFit
from outfold.core.arrays import Floats


@dataclass(frozen=True)
class InformationCriteria:
    log_likelihood: float
    parameters: int
    aic: float
    bic: float
    # The length of a message that sends the coefficients, and then the targets given them.
    bits: float


def criteria_of(
    y: Floats, weights: Floats, fit: GlmFit, dispersion: float = 1.0
) -> InformationCriteria:
    """With a log link it is a quasi-likelihood, at the `dispersion` of the fullest model."""
    rows, parameters = len(y), len(fit.coefficients)
    log_likelihood, precision = -fit.deviance / 2, 0.0
    if fit.log_link:
        log_likelihood /= dispersion
    elif not fit.logistic:
        log_likelihood = -rows / 2 * (np.log(2 * np.pi * fit.deviance / rows) + 1)
        log_likelihood += np.log(weights).sum() / 2
        # A target is sent to the finest step between its values.
        precision = rows * np.log2(min(np.diff(np.unique(y)).min(), np.sqrt(fit.deviance / rows)))
    # A coefficient is sent as a count of standard errors: a sign, then Elias's gamma code.
    steps = np.round(np.abs(fit.coefficients) / np.sqrt(np.diag(fit.covariance)))
    model_bits = np.sum((steps > 0) + 2 * np.floor(np.log2(steps + 1)) + 1)
    return InformationCriteria(
        log_likelihood,
        parameters,
        2 * parameters - 2 * log_likelihood,
        np.log(rows) * parameters - 2 * log_likelihood,
        model_bits - log_likelihood / np.log(2) - precision,
    )
