"""The GLM's coefficients as effect sizes, with 95% intervals pooled over multiple imputations."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import stdtr, stdtrit

from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.glm_fit import GlmFit, fit_glm, null_residuals
from outfold.analysis.diagnostics.terms import DesignTerm
from outfold.analysis.diagnostics.uncertainty import (
    bootstrap_draws,
    cluster_covariance,
    profile_limits,
    robust_covariance,
)
from outfold.core.arrays import Floats, Ints
from outfold.core.problem_types.counts import Deviance
from outfold.core.settings.analysis import IntervalKind
from outfold.learn.imputation.multiple import Pooled, pool

_MIN_CLUSTERS = 5  # with fewer, no interval is given
# Refitting is spent on tables up to this many rows x terms squared. Larger ones need it least.
_REFITTING_WORK = 5e7


@dataclass(frozen=True)
class Coefficients:
    """For each term: per standard deviation of a number, or for a level against its base."""

    terms: tuple[DesignTerm, ...]
    effects: Floats
    # 95% limits, NaN where they are withheld.
    low: Floats
    high: Floats
    p_values: Floats
    # The share of each variance that is due to missing values.
    lost: Floats
    # The fitted value with every number at its median and every category at its base.
    baseline: float
    kind: IntervalKind
    rows: int
    imputations: int
    # Whether the columns were chosen on other rows than these.
    split: bool


def estimate_coefficients(
    design: DesignMatrix,
    y: Floats,
    weights: Floats,
    logistic: bool,
    units: Ints | None,
    kind: IntervalKind = "auto",
    imputations: int = 20,
    seed: int = 0,
    log_link: Deviance | None = None,
) -> Coefficients:
    """`units` says which rows depend on one another, if any do."""
    split = design.fresh is not None
    if (rows := _rows_to_use(design, imputations, seed)) is not None:
        design, y, weights = design.take(rows), y[rows], weights[rows]
        units = None if units is None else units[rows]
    count, width = design.X.shape
    cheap = count * width**2 <= _REFITTING_WORK
    if kind in ("auto", "cluster") or (kind == "bootstrap" and not cheap):
        kind = "robust" if units is None else "cluster"
    units = np.arange(count) if units is None else units
    freedom = count - width
    if kind in ("cluster", "bootstrap"):
        freedom = min(freedom, len(np.unique(units)) - 1)
    sound = freedom >= _MIN_CLUSTERS - 1
    if not design.missing.any():
        imputations = 0
    outcome = null_residuals(y, weights, log_link) if log_link else y
    matrices = islice(design.completions(outcome, seed), imputations) if imputations else [design.X]
    estimates, variances, start = [], [], None
    unidentified = np.full(width, not sound)
    for X in matrices:
        fit = fit_glm(X, y, weights, logistic, start, log_link=log_link)
        start = fit.coefficients
        unidentified |= _unidentified(fit)
        covariance = fit.covariance
        if sound and kind == "robust":
            covariance = robust_covariance(X, fit)
        elif sound and kind == "cluster":
            covariance = cluster_covariance(X, fit, units)
        elif sound and kind == "bootstrap":
            draws = bootstrap_draws(X, y, weights, fit, units, 100 if imputations else 1_000, seed)
            covariance = np.cov(draws.T)
        estimates.append(fit.coefficients)
        variances.append(np.maximum(np.diag(covariance), 1e-300))
    freedom = max(freedom, 1)
    if imputations:
        pooled = pool(np.array(estimates), np.array(variances), freedom)
    else:
        exact = np.full(width, 1e9 if logistic and kind == "likelihood" else freedom)
        pooled = Pooled(estimates[0], np.sqrt(variances[0]), exact, np.zeros(width))
    limits = pooled.estimates + np.outer([-1, 1], stdtrit(pooled.freedom, 0.975) * pooled.errors)
    if sound and not imputations and kind == "bootstrap":
        limits = np.quantile(draws, [0.025, 0.975], axis=0)
    elif not imputations and kind == "likelihood" and logistic and cheap:
        for column in np.flatnonzero(~unidentified[1:]) + 1:
            limits[:, column] = profile_limits(X, y, weights, fit, int(column))
    p_values = 2 * stdtr(pooled.freedom, -np.abs(pooled.estimates) / pooled.errors)
    low, high, p_values = np.where(unidentified, np.nan, [*limits, p_values])[:, 1:]
    return Coefficients(
        design.terms,
        pooled.estimates[1:],
        low,
        high,
        p_values,
        pooled.lost[1:],
        pooled.estimates[0],
        kind,
        count,
        imputations,
        split,
    )


def _rows_to_use(design: DesignMatrix, imputations: int, seed: int) -> Ints | None:
    """The rows not used to select columns, subsampled if imputation is slow. None for all."""
    rows = np.arange(len(design.X)) if design.fresh is None else design.fresh
    width = design.X.shape[1]
    incomplete = {design.terms[at].column for at in np.flatnonzero(design.missing.any(axis=0))}
    if incomplete:
        most = max(int(4e6 * imputations**2 / (len(incomplete) * width * (width + 60))), 10 * width)
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[:most])
    return rows if len(rows) < len(design.X) else None


def _unidentified(fit: GlmFit) -> Ints:
    """Terms that are not identified: a level that no row has, or one with no event or class."""
    variances = np.sum(fit.whitener**2, axis=1) * (np.mean(fit.roots**2) if fit.log_link else 1)
    return variances > (1e8 if fit.gaussian else 1e3)
