"""Whatever uses a model predicts as `predict` does, each row by the route of its case."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from analysis.assessment.simulated import panel
from analysis.assessment.test_dependence import requests
from analysis.drift.made_up import NUMBER, fit, reference_of

import outfold
from outfold.analysis.monitoring.models import monitor_model
from outfold.analysis.predictor import SAME_PERIOD
from outfold.analysis.promotion.rule import compare_models
from outfold.core.settings.analysis import VerdictSettings
from outfold.data.reading import read_table
from outfold.learn.resampling.period import Period
from outfold.serving.model import DataWarning, Model
from outfold.serving.predictors.router import Route, Router
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.self_test import make_self_test
from outfold.serving.updating import update_model


def days(count, seed, first=0, last=100, noise=0.3):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({"day": generator.uniform(first, last, count)})
    frame["x"], frame["z"] = generator.normal(size=(2, count))
    return frame.assign(y=frame["x"] + 2 * frame["z"] + generator.normal(0, noise, count))


@pytest.fixture(scope="module")
def model():
    """Only the model for the period knows z, so its RMSE is 0.3 where the other's is 2."""
    frame = days(600, 0)
    schema, parts = read_table(frame).schema, []
    for columns in (["x"], ["x", "z"]):
        trained = fit(frame[columns], frame["y"].to_numpy(), NUMBER)
        reference = reference_of(trained)
        parts.append(TargetModel(trained.ensemble, trained.score, reference=reference))
    return Model(
        schema, Router(parts[0], (Route(SAME_PERIOD, (Period(("day",), 0, 100),), parts[1]),))
    )


def rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame)["prediction"] - frame["y"]) ** 2))


def judged(model, frame):
    return monitor_model(model.predictor, frame, frame["y"].to_numpy(), VerdictSettings())


def test_a_mixed_batch_is_judged_updated_and_compared_on_what_predict_gives(model):
    batch = days(300, 1, 50, 150)
    expected = pytest.approx(rmse(model, batch))
    assert judged(model, batch).label_tests.realised.value == expected
    assert (
        compare_models(model.predictor, model.predictor, batch, np.arange(300), 0).champion
        == expected
    )
    updated, learnt = update_model(model, read_table(batch), None, 0)
    assert learnt.score == expected
    assert updated.main.ensemble.rows == 900
    assert updated.predictor.parts[SAME_PERIOD].ensemble.rows == 600 + (batch["day"] < 100).sum()


def test_harm_within_the_period_does_not_hide_behind_the_score_for_later_rows(model):
    assert judged(model, days(300, 2, last=105)).verdict == "none"
    noisier = days(300, 3, last=105, noise=0.9)
    found = judged(model, noisier)
    assert (found.verdict, found.part) == ("harmful", SAME_PERIOD)
    assert found.rows.tolist() == np.flatnonzero(noisier["day"] < 100).tolist()


def test_in_a_mixed_batch_each_part_is_held_to_its_own_score(model):
    assert judged(model, days(400, 5, 50, 150)).verdict in ("none", "harmless")
    noisier = judged(model, days(400, 5, 50, 150, noise=0.9))
    assert noisier.label_tests.realised.value < model.score.value
    assert noisier.verdict == "harmful" and "claimed for such rows" in noisier.finding.message


def test_the_self_test_watches_the_second_model_too(model):
    self_test = make_self_test(model, days(100, 4))
    route = replace(model.predictor.routes[0], model=model.main)
    swapped = replace(model, predictor=Router(model.main, (route,)))
    assert self_test.agrees(model) and not self_test.agrees(swapped)


QUICK = {"models": "linear", "folds": 3, "cores": 1}


def width(model, frame):
    predictions = model.predict(frame, interval=0.9)
    return (predictions.high - predictions.low).mean()


def test_a_panel_serves_known_and_new_people_and_stores_no_name():
    frame = panel(120, 8, effect=3).drop(columns="year")
    is_new, is_last = frame.v.isin(frame.v.unique()[:40]), ~frame.v.duplicated()
    frame = frame.assign(patient=frame.pop("v").map("someone{}@example.org".format))
    result = outfold.train(frame[~is_new & ~is_last], "y", **QUICK)
    model, known, new = outfold.load(result.model_path), frame[~is_new & is_last], frame[is_new]

    for rows, score in ((new, result["score"]), (known, result["known_entities"]["score"])):
        assert rmse(model, rows) == pytest.approx(score["value"], rel=0.25)
    assert rmse(model, known) < rmse(model, new) / 2 and width(model, known) < width(model, new) / 2
    assert model.predict(new.drop(columns="patient")).equals(model.predict(new))
    assert (judged(model, known).part, judged(model, new).part) == ("known_entities", "main")
    assert model.predict(known, reasons=1).reason_1.str.contains("someone").any()
    assert update_model(model, read_table(known), None, 0)[1].score == pytest.approx(
        rmse(model, known)
    )

    with zipfile.ZipFile(result.model_path / "model.zip") as archive:
        stored = [archive.read(name) for name in archive.namelist()]
    stored += [path.read_bytes() for path in result.model_path.iterdir() if path.is_file()]
    assert not any(b"someone" in content for content in stored)


def test_new_managers_get_the_same_model_with_their_own_score_and_intervals():
    result = outfold.train(requests(), "y", **QUICK)
    model, new = outfold.load(result.model_path), requests(seed=1)
    new = new.assign(mgr_id="new " + new.mgr_id)
    assert model.predictor.parts["new_entities"].ensemble is model.main.ensemble
    score = result["new_entities"]["score"]
    assert result["known_entities"]["score"]["value"] < result["score"]["value"]
    with pytest.warns(DataWarning):
        assert result["score"]["high"] < score["low"] < rmse(model, new) < score["high"]
        predictions = model.predict(new, interval=0.9)
    assert 0.85 < new.y.between(predictions.low, predictions.high).mean() < 0.96
    assert judged(model, read_table(new, schema=model.schema).frame).part == "new_entities"
