"""Quantiles and monotone constraints, through the flows and the estimators."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import outfold

QUICK = {"models": "linear", "folds": 3, "cores": 1}
QUANTILES = ["quantile_0.1", "quantile_0.9"]


def sales(rows, seed, noise=1.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(1, 5, (rows, 2)), columns=["price", "stock"])
    level = 20 - 2 * frame["price"] + frame["stock"]
    return frame.assign(sold=level + noise * random.normal(size=rows))


def test_a_constrained_quantile_model_is_served_monitored_and_refitted():
    constraints = {"decreasing": ["Price", "stock"]}
    result = outfold.train(sales(500, 0), "sold", quantiles="0.9,0.1", **constraints, **QUICK)
    assert (result["task"], result["score"]["metric"]) == ("quantile", "pinball")
    assert result["scores"]["coverage"]["low"] < 0.8 < result["scores"]["coverage"]["high"]
    assert [each["level"] for each in result["quantiles"]] == [0.1, 0.9]
    assert result["leaderboard"][0]["value"] == pytest.approx(result["score"]["value"], rel=0.1)
    assert result["constraints"]["cost"]["low"] > 0
    warned = [f.columns for f in result.warnings if f.code == "constraint_contradicted"]
    assert warned == [("stock",)]

    rows = pd.DataFrame({"price": [-999, 0, 1, 3, 5, 9, 1e9], "stock": 2.0})
    with pytest.warns(UserWarning, match="far outside"):
        found = result.predict(rows, interval=0.9, reasons=1)
        served = mlflow.pyfunc.load_model(str(result.model_path)).predict(rows)
    assert list(served) == ["prediction", *QUANTILES] and served.equals(found[list(served)])
    assert (served.diff()[1:] <= 0).all(axis=None) and served.min(axis=None) >= 0
    parts = found[["baseline", "contribution_1", "other_contributions"]]
    np.testing.assert_allclose(parts.sum(axis=1), found["prediction"])

    wider = outfold.monitor(result.model_path, sales(300, 1, noise=3), fail_on=[])
    assert wider["drift"]["verdict"] == "harmful"
    with pytest.raises(outfold.InputError, match="--refit"):
        outfold.update(result.model_path, sales(50, 2))
    again = outfold.train(sales(200, 2), "sold", refit=result.model_path, folds=3, cores=1)
    assert again.model.target == result.model.target


def test_a_constraint_on_the_time_leaves_out_the_model_for_the_training_period():
    frame = sales(400, 0).assign(week=np.repeat(np.arange(100), 4))
    frame["sold"] += frame["week"] / 10 + np.sin(frame["week"] / 3)
    result = outfold.train(frame, "sold", time="week", increasing="week", **QUICK)
    assert list(result.model.predictor.parts) == ["main"]


def test_the_estimators_take_quantiles_and_constraints_by_position():
    frame, quick = sales(300, 0), QUICK | {"models": ("linear",)}
    x, y = frame[["price", "stock"]].to_numpy(), frame["sold"]
    model = outfold.Regressor(quantiles=(0.9, 0.1), increasing=(0,), **quick).fit(x, y)
    low, high = model.predict_quantiles([[1, 3], [5, 3]]).T
    assert (low < high).all() and low[0] <= low[1]
    # As in scikit-learn, the constraint is on the second class, though that is the commoner.
    model = outfold.Classifier(increasing=(1,), **quick).fit(x, y > y.quantile(0.2))
    assert np.diff(model.predict_proba([[4, 1], [4, 5]])[:, 1]) > 0.1
