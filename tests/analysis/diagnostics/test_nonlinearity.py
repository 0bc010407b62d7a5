import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from outfold.analysis.diagnostics.glm_fit import fit_glm
from outfold.analysis.diagnostics.transformations import Transformation


@pytest.mark.parametrize("classes", [False, True])
def test_a_model_of_the_right_form_passes_every_check(study, line, random, classes):
    X, y = line
    found = study(X, random.random(600) < expit(X[:, 0]) if classes else y)
    assert [code for code, finding in found.findings.items() if finding.raised] == []


@pytest.mark.parametrize("classes", [False, True])
def test_a_curve_is_traced_to_its_feature(study, line, classes):
    X, y = line
    y = y + 1.5 * X[:, 2] ** 2
    finding = study(X, y > 1 if classes else y)["nonlinearity"]
    assert (finding.status, finding.columns) == ("warned", ("x2",))


def test_a_trifling_curve_in_a_large_table_is_significant_but_not_raised(study, random):
    X = random.normal(size=(20_000, 2))
    found = study(X, X[:, 0] + 0.04 * X[:, 1] ** 2 + random.normal(size=20_000))
    assert (
        min(c.p_value for c in found.diagnosis.glms[0].nonlinearity.specifications[0].curves) < 1e-4
    )
    assert found["nonlinearity"].status == "passed"


def test_a_power_law_gets_its_logarithms_and_no_others(study, random):
    X = random.lognormal(size=(400, 2))
    y = X[:, 0] ** 1.5 * np.exp(0.2 * X[:, 1] + 0.2 * random.normal(size=400))
    result = study(X, y).diagnosis.glms[0].nonlinearity
    assert result.proposal == "log(y), log(x0)"
    assert result.tried.helps and result.tried.after < result.tried.before
    assert result.specifications[1].worst is None


def test_a_logistic_model_gets_the_logarithm_of_a_feature(study, random):
    X = random.lognormal(sigma=1.5, size=(1500, 2))
    result = study(X, random.random(1500) < expit(np.log(X[:, 1]))).diagnosis.glms[0].nonlinearity
    assert (result.proposal, result.tried.helps) == ("log(x1)", True)


def test_a_logarithm_is_undone_without_bias(random):
    y, result = random.lognormal(size=20_000), Transformation(0.0, {})
    fit = fit_glm(np.ones((len(y), 1)), result.target(y), np.ones(len(y)), logistic=False)
    assert result.undo(fit.linear[:1], fit.residuals)[0] == pytest.approx(np.exp(0.5), rel=0.03)


def test_each_broken_assumption_raises_its_own_finding(study, line, random):
    X, y = line
    noise = random.normal(size=600)
    assert study(X, X[:, 0] + noise * np.exp(X[:, 1] / 2))["unequal_variance"].raised
    serial = study(X, X[:, 0] + lfilter([1], [1, -0.6], noise))["serial_correlation"]
    assert serial.raised and serial.value == pytest.approx(0.6, abs=0.1)
    near = study(np.column_stack([X, X[:, 0] + noise / 20]), y)["collinearity"]
    assert set(near.columns) == {"x0", "x3"}
    assert "omits 'x3'" in study(np.column_stack([X, X[:, 0] - X[:, 1]]), y)["collinearity"].message


def test_beside_a_trained_model_collinearity_is_told_but_is_no_warning(study, line):
    X, y = line
    finding = study(np.column_stack([X, X[:, 0] + y / 100]), y**2, thorough=False)["collinearity"]
    assert finding.status == "passed" and "x3" in finding.columns


def test_cross_validation_gives_the_true_errors_of_both_forms(study, random):
    x = random.lognormal(size=1000, sigma=0.5)
    y = 6 * np.log(x) + random.normal(size=1000)
    trial = study(x[:, None], y).diagnosis.glms[0].nonlinearity.tried
    line = np.polyval(np.polyfit(x, y, 1), x)
    assert trial.before == pytest.approx(np.std(y - line), rel=0.05)
    assert trial.after == pytest.approx(1, abs=0.07)
