import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor

from outfold.analysis.diagnostics import assumptions, uncertainty
from outfold.analysis.diagnostics.glm_fit import fit_glm
from outfold.analysis.diagnostics.influence import dfbetas, influence_of
from outfold.analysis.diagnostics.information_criteria import criteria_of

random = np.random.default_rng(0)
X = sm.add_constant(random.standard_t(4, size=(240, 4)) * [1, 1000, 0.01, 1] + [0, 5000, 0, 2])
Y = X[:, 1] - X[:, 4] + 2 + random.normal(size=240) * (1 + np.abs(X[:, 1]))
LABELS = (Y > 0).astype(float)
ONES = np.ones(240)
LINEAR, LOGISTIC = fit_glm(X, Y, ONES, False), fit_glm(X, LABELS, ONES, True)


def same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10)


def glm(y=LABELS, x=X, **options):
    return sm.GLM(y, x, sm.families.Binomial(), **options).fit(tol=1e-14)


@pytest.mark.parametrize("weights", [ONES, random.uniform(0.5, 2, 240)])
def test_linear_influence_agrees_with_statsmodels(weights):
    fit, roots = fit_glm(X, Y, weights, False), np.sqrt(weights)
    ours, theirs = influence_of(X, fit), sm.OLS(Y * roots, X * roots[:, None]).fit().get_influence()
    same(ours.leverage, theirs.hat_matrix_diag)
    same(ours.studentised, theirs.resid_studentized_external)
    same(ours.cooks, theirs.cooks_distance[0])
    same(ours.dffits, theirs.dffits[0])
    same(dfbetas(X, fit, ours), theirs.dfbetas)
    same((Y - ours.left_out) * roots, theirs.resid_press)


def test_logistic_influence_agrees_with_statsmodels():
    ours, theirs = influence_of(X, LOGISTIC), glm().get_influence()
    same(ours.leverage, theirs.hat_matrix_diag)
    same(ours.studentised, theirs.resid_studentized)
    same(ours.cooks, theirs.cooks_distance[0])
    same(dfbetas(X, LOGISTIC, ours), theirs.dfbetas)


def test_a_row_that_alone_fixes_a_coefficient_has_finite_measures():
    lonely = np.column_stack([X, np.arange(240) == 0])
    found = influence_of(lonely, fit_glm(lonely, Y, ONES, False))
    assert found.leverage[0] == pytest.approx(1)
    assert np.isfinite([found.cooks, found.dffits, found.studentised]).all()


def test_covariances_agree_with_statsmodels():
    model, units = sm.OLS(Y, X), np.arange(240) // 3
    same(LINEAR.covariance, model.fit().cov_params())
    same(uncertainty.robust_covariance(X, LINEAR), model.fit(cov_type="HC3").cov_params())
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": units})
    same(uncertainty.cluster_covariance(X, LINEAR, units), clustered.cov_params())


def test_few_clusters_get_the_jackknife():
    units = np.arange(240) // 24
    shifts = np.array([sm.OLS(Y[units != u], X[units != u]).fit().params for u in range(10)])
    shifts -= LINEAR.coefficients
    ours = uncertainty.cluster_covariance(X, LINEAR, units)
    np.testing.assert_allclose(np.diag(ours), 0.9 * np.sum(shifts**2, axis=0), rtol=1e-6)


def test_the_deviance_rises_by_the_critical_value_at_each_profile_limit():
    for limit in uncertainty.profile_limits(X, LABELS, ONES, LOGISTIC, 1):
        held = glm(x=np.delete(X, 1, axis=1), offset=limit * X[:, 1])
        assert held.deviance - LOGISTIC.deviance == pytest.approx(3.8415, abs=1e-3)


def test_criteria_agree_with_statsmodels():
    ours, theirs = criteria_of(Y, ONES, LINEAR), sm.OLS(Y, X).fit()
    same([ours.aic, ours.bic], [theirs.aic, theirs.bic])
    ours, theirs = criteria_of(LABELS, ONES, LOGISTIC), glm()
    same([ours.aic, ours.bic], [theirs.aic, theirs.bic_llf])


def test_description_length_rewards_signal_and_charges_for_noise():
    def bits(matrix):
        return criteria_of(LABELS, ONES, fit_glm(matrix, LABELS, ONES, True)).bits

    noise = np.random.default_rng(1).normal(size=(240, 30))
    assert bits(X) < bits(X[:, :1]) < bits(np.column_stack([X[:, 0], noise]))


def test_assumption_tests_agree_with_statsmodels():
    variance = assumptions.constant_variance(X, LINEAR)
    same([variance.statistic, variance.p_value], het_breuschpagan(LINEAR.residuals, X)[:2])
    serial = assumptions.serial_correlation(LINEAR, np.arange(240), "time")
    same(serial.statistic, sm.stats.durbin_watson(LINEAR.residuals))
    same(assumptions.normal_errors(LINEAR).statistic, sm.stats.jarque_bera(LINEAR.residuals)[0])
    same(assumptions.inflation_factors(X), [variance_inflation_factor(X, k) for k in range(1, 5)])
