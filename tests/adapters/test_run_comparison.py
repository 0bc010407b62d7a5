"""Choosing between runs: which are comparable, and which are behind by more than noise."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import outfold
from outfold.adapters.tracking import run_comparison
from outfold.adapters.tracking.run_comparison import (
    GROUP_TAG,
    STANDING_TAG,
    compare_runs,
    comparison_tags,
)
from outfold.adapters.tracking.store import connect
from outfold.core.metrics import Score
from outfold.core.problem import Problem, Target
from outfold.learn.resampling.folds import Folds

TARGET = Target("y", "regression")


def tags(y, predictions, metric="mae", units=None, column=None):
    rows, metric = np.arange(len(y)), TARGET.metric(metric)
    trained = SimpleNamespace(
        problem=Problem.of(pd.DataFrame(index=rows), y, TARGET),
        folds=Folds("group" if column else "random", column, (), rows if units is None else units),
        metric=metric,
        scored=rows,
        held_out=predictions[:, None],
        score=Score(metric.name, metric.score(y, predictions[:, None]), 0, 0, 0),
    )
    return comparison_tags(trained)


def test_the_margin_is_that_of_a_paired_t_test():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 3000))
    y = a + 0.3 * b + noise
    found = compare_runs({"less": tags(y, a), "more": tags(y, a + 0.3 * b)})
    paired = stats.ttest_rel(abs(y - a), abs(noise)).confidence_interval()
    gap, reach = map(float, found["less"].removeprefix("worse (").rstrip(")").split(" ± "))
    assert found["more"] == "best"
    assert gap == pytest.approx((paired.low + paired.high) / 2, rel=0.05)
    assert reach == pytest.approx((paired.high - paired.low) / 2, rel=0.25)


@pytest.mark.parametrize("size", [1, 20], ids=["rows", "groups"])
def test_equally_good_models_are_seldom_told_apart(size):
    random, units, told = np.random.default_rng(0), np.arange(400) // size, 0
    for _ in range(100):
        a, b, noise = random.normal(size=(3, 400))[:, units]
        runs = {name: tags(a + b + noise, own, "r2", units) for name, own in (("a", a), ("b", b))}
        told += any(each.startswith("worse") for each in compare_runs(runs).values())
    assert told <= 10


def test_only_the_same_question_about_the_same_rows_is_comparable():
    y = np.arange(50.0)
    others = [tags(y[::-1], y), tags(y, y, "rmse"), tags(y, y, column="shop"), tags(y, y)]
    assert len({each[GROUP_TAG] for each in others}) == 4
    assert tags(y, y + 1)[GROUP_TAG] == tags(y, y)[GROUP_TAG]


def test_a_leak_cannot_be_the_best():
    y = np.arange(50.0)
    leaky = tags(y, y) | {"outfold.warnings": "leak,outlier"}
    found = compare_runs({"leaky": leaky, "honest": tags(y, y + 5)})
    assert found == {"leaky": "not ranked: possible leak", "honest": "no rival"}


def test_a_later_run_is_named_by_its_settings_and_set_against_the_earlier(trained, credit):
    blind = outfold.train(credit, "Status", models="lda", drop=["Records", "Job", "Seniority"])
    run = connect().get_run(blind["run_id"])
    assert run.info.run_name == "train --drop Records,Job,Seniority --models lda"
    assert run.data.tags[STANDING_TAG].startswith("worse")
    earlier = connect().get_run(trained["run_id"]).data.tags
    assert earlier[GROUP_TAG] == run.data.tags[GROUP_TAG]
    assert earlier[STANDING_TAG].startswith(("best", "within noise"))


def test_older_runs_are_read_only_when_the_best_changes(monkeypatch):
    monkeypatch.setattr(run_comparison, "_LATEST_RUNS", 2)
    client, random = connect(), np.random.default_rng(0)
    experiment, y = client.create_experiment("many comparable runs"), random.normal(size=200)

    def log(noise):
        own = tags(y, y + noise * random.normal(size=200))
        run_id = client.create_run(experiment, tags=own).info.run_id
        run_comparison.update_comparison(experiment, own[GROUP_TAG])
        return run_id

    def standing(run_id):
        return client.get_run(run_id).data.tags[STANDING_TAG]

    best, old, *_ = map(log, (1, 2, 2, 2))
    client.set_tag(old, STANDING_TAG, "unread")
    assert standing(log(3)).startswith("worse")
    assert (standing(best), standing(old)) == ("best", "unread")
    assert standing(log(0.1)) == "best"
    assert standing(best).startswith("worse") and standing(old).startswith("worse")
