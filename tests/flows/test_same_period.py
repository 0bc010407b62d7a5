"""Whatever uses a model predicts as `predict` does, with the second model for the period."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from analysis.drift.made_up import NUMBER, fit, reference_of

from outfold.analysis.monitoring.models import monitor_model
from outfold.analysis.predictor import SAME_PERIOD
from outfold.analysis.promotion.rule import compare_models
from outfold.core.settings.analysis import VerdictSettings
from outfold.data.reading import read_table
from outfold.learn.resampling.period import Period
from outfold.serving.model import Model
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


def test_the_self_test_watches_the_second_model_too(model):
    self_test = make_self_test(model, days(100, 4))
    route = replace(model.predictor.routes[0], model=model.main)
    swapped = replace(model, predictor=Router(model.main, (route,)))
    assert self_test.agrees(model) and not self_test.agrees(swapped)
