import numpy as np
import pytest
from scipy.special import expit


@pytest.mark.parametrize(
    ("cause", "raised"),
    [("chance", []), ("column", ["missing_pattern"]), ("target", ["informative_gaps"])],
)
def test_the_cause_of_missingness_is_reported(study, line, random, cause, raised):
    X, y = line
    driver = {"chance": 0, "column": X[:, 0], "target": y - 2 * X[:, 0] + X[:, 1]}[cause]
    X[random.random(600) < expit(2 * driver - 1), 2] = np.nan
    found = study(X, y)
    codes = ("missing_pattern", "informative_gaps")
    assert {code: found[code].columns for code in codes if found[code].columns} == dict.fromkeys(
        raised, ("x2",)
    )
    assert found["informative_gaps"].raised == (cause == "target")


def test_a_table_with_no_complete_row_still_gives_its_coefficients(study, random):
    X = random.normal(size=(600, 6))
    y = X @ np.arange(6.0) / 3 + random.normal(size=600)
    X[np.arange(600), np.arange(600) % 6] = np.nan
    found = study(X, y)
    assert found.diagnosis.missing.complete == 0
    assert found.diagnosis.missing.patterns == {(f"x{k}",): 100 for k in range(6)}
    table = found.tables["coefficients"].sort_values("term")
    np.testing.assert_allclose(table["coefficient"], np.arange(6) / 3, atol=0.2)


def test_a_few_missing_values_are_too_few_to_test(study, line):
    line[0][:3, 0] = np.nan
    assert study(*line)["missing_pattern"].status == "not_run"


def test_a_large_table_gets_fewer_imputations(study, line, monkeypatch):
    monkeypatch.setattr("outfold.analysis.diagnostics.glm._IMPUTED_CELLS", 7 * 600 * 4)
    line[0][::5, 0] = np.nan
    assert study(*line).diagnosis.glms[0].coefficients.imputations == 7
