"""Rankings, several targets and updates, through their flows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


def test_further_targets_are_predicted_and_are_no_features(credit):
    result = outfold.train(credit, "Status", also="Price", models="linear")
    assert result["task"] == "binary" and result["also"]["Price"]["task"] == "regression"
    assert result["features"]["dropped"]["Price"] == "target"
    assert not {"Status", "Price"} & set(result.model.columns)
    rows = pd.read_csv(LATER, nrows=300)
    predictions = result.predict(rows.drop(columns=["Status", "Price"]), interval=0.9)
    assert {"probability_bad", "Price_low", "Price_high"} <= set(predictions)
    assert predictions.Price_prediction.corr(rows.Price) > 0.6


def test_a_ranking_orders_the_rows_of_new_queries():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(800, 2)), columns=["match", "noise"])
    frame["query"] = np.repeat([f"q{number}" for number in range(80)], 10)
    frame["relevance"] = np.digitize(frame.match + random.normal(size=800), [0, 1, 2])
    with pytest.raises(outfold.InputError, match="--group"):
        outfold.train(frame, "relevance", task="ranking")
    result = outfold.train(frame[:600], "relevance", task="ranking", group="query", models="linear")
    assert (result["task"], result["score"]["metric"]) == ("ranking", "ndcg")
    assert result["score"]["low"] > result["score"]["baseline"]
    assert result.predict(frame[600:]).prediction.corr(frame.match[600:]) > 0.9


def test_an_update_makes_a_new_model_and_leaves_the_old(trained):
    before = trained.predict(LATER)
    updated = outfold.update(trained, LATER)
    assert updated.model.run_id == updated["run_id"] != trained["run_id"]
    assert updated["experiment"] == trained["experiment"]
    assert not updated.predict(LATER).equals(before) and trained.predict(LATER).equals(before)


def test_rows_from_the_training_period_get_a_model_that_knows_its_ups_and_downs():
    random = np.random.default_rng(0)
    days = np.repeat(np.arange(240), 4)
    frame = pd.DataFrame({"date": pd.Timestamp("2024") + pd.to_timedelta(days, "D")})
    frame["x"] = random.normal(size=len(days))
    frame["y"] = frame.x + 3 * np.sin(days / 5) + random.normal(0, 0.3, len(days))
    known = frame[days < 200].sample(frac=0.7, random_state=0)
    result = outfold.train(known, "y", models="boosting:shallow")
    assert result["split"]["kind"] == "time"

    rest = frame.drop(known.index).sample(frac=1, random_state=0)
    predictions = result.predict(rest.drop(columns="y"), interval=0.9)
    errors, later = (predictions.prediction - rest.y) ** 2, rest.date >= known.date.max()
    within = result["same_period"]["score"]
    assert errors[~later].mean() ** 0.5 < within["high"] < result["score"]["low"]
    widths = predictions.high - predictions.low
    assert widths[later].mean() > 2 * widths[~later].mean()
    for row in (later.idxmax(), later.idxmin()):
        alone = result.predict(rest.loc[[row]], reasons=1).prediction.item()
        assert alone == pytest.approx(predictions.prediction[row])
