"""A rate with an exposure, from training to prediction, monitoring and updating."""

import numpy as np
import pandas as pd
import pytest
from simulated import policies

import outfold
from outfold.core.problem import Target
from outfold.core.settings.runs import TrainSettings
from outfold.data.reading import read_table
from outfold.data.targets import code_labels
from outfold.serving.model import DataWarning
from outfold_tasks.inherited import check_comparable, inherited_settings

COLUMNS = ["age", "noise", "area", "exposure", "claims"]


@pytest.fixture(scope="module")
def result():
    return outfold.train(policies(1500)[0][COLUMNS], "claims", exposure="exposure", models="linear")


def test_the_summary_and_report_speak_of_the_deviance(result):
    assert result["score"]["metric"] == "poisson" and result["scores"]["gini"]["low"] > 0.2
    assert result["features"]["dropped"]["exposure"] == "exposure"
    page = (result.model_path.parent / "report.html").read_text(encoding="utf-8")
    for title in ("Lift", "Lorenz curve", "by segment", "Rate ratios", "Overdispersion"):
        assert title in page
    assert "as a rate per unit of 'exposure'" in str(result) and "expected" in str(result)


def test_a_prediction_is_the_rate_times_the_exposure(result):
    rows = policies(50, seed=1)[0][COLUMNS]
    rows.loc[:3, "exposure"] = [0, np.nan, -1, 50]
    with pytest.warns(DataWarning, match="2 rows given a rate but no total"):
        found = result.predict(rows, interval=0.9, reasons=1)
    assert (found["rate"] > 0).all()
    np.testing.assert_allclose(found["prediction"][3:], (found["rate"] * rows["exposure"])[3:])
    totals = found[["low", "prediction", "high"]]
    assert (totals.loc[0] == 0).all() and totals.loc[1:2].isna().all(axis=None)
    assert (totals[3:].diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    parts = found[["baseline", "contribution_1", "other_contributions"]]
    np.testing.assert_allclose(parts.sum(axis=1, skipna=False), found["prediction"])
    with pytest.raises(outfold.InputError, match="'exposure'"):
        result.predict(rows.drop(columns="exposure"))


def test_an_update_weighs_the_batch_by_its_exposure(result):
    rows = policies(1500, seed=2)[0][COLUMNS]
    rows.loc[:9, "exposure"] = 0
    updated = outfold.update(result, rows.assign(claims=2 * rows["claims"]))
    assert 1.3 < updated.predict(rows)["rate"].mean() / result.predict(rows)["rate"].mean() < 1.7


def test_a_severity_model_takes_no_label_from_a_policy_without_a_claim():
    batch = read_table(pd.DataFrame({"cost": [0, 950.5, 0, 120], "claims": [0, 2, 0, 1]}))
    positions, y = code_labels(batch, Target("cost", "gamma", exposure="claims"))
    assert positions.tolist() == [1, 3] and y.tolist() == [950.5, 120]
    with pytest.raises(outfold.InputError, match="above zero"):
        code_labels(batch, Target("cost", "gamma"))


def test_a_challenger_inherits_the_deviance_and_must_share_the_exposure(result):
    settings, target = TrainSettings(data="a.csv", target="claims"), result.model.target
    inherited = inherited_settings(target, settings)
    assert (inherited["task"], inherited["exposure"]) == ("poisson", "exposure")
    with pytest.raises(outfold.InputError, match="no rate per 'months'"):
        check_comparable(target, settings.model_copy(update={"exposure": "months"}))
