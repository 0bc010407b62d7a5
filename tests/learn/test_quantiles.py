"""Quantiles cover, follow the spread, respect the target's values and never cross."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from outfold.analysis.assessment.quantile_coverage import quantile_coverage
from outfold.core.errors import InputError
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.runs import TrainSettings
from outfold.data.targets import numeric_target
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import check_settings, train_model
from outfold_tasks.inherited import check_comparable, inherited_settings

LEVELS = (0.1, 0.5, 0.9)
TRUTHS = {
    "spread alone": lambda x: stats.norm(0, np.exp(x["b"] / 2)),
    "level and spread": lambda x: stats.norm(2 * x["a"], np.exp(x["b"] / 2)),
    "skewed": lambda x: stats.lognorm(0.6, scale=np.exp(x["a"] / 2)),
    "outliers": lambda x: stats.cauchy(2 * x["a"]),
    "few counts": lambda x: stats.poisson(np.exp(x["a"] / 4)),
    "counts without signal": lambda x: stats.poisson(np.full(len(x), 4)),
}


def drawn(truth, rows, seed):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    y = TRUTHS[truth](x).rvs(random_state=random) * 1.0
    return Problem.of(x, y, numeric_target("y", y, "quantile"))


def fit(problem, levels=LEVELS):
    settings = SearchSettings(models=("additive",), quantiles=levels)
    return train_model(problem, make_folds(problem), settings)


@pytest.mark.parametrize("truth", TRUTHS)
def test_quantiles_cover_and_come_close_to_the_true_ones(truth):
    trained, new = fit(drawn(truth, 3000, 0)), drawn(truth, 20_000, 1)
    found, y = trained.ensemble.predict(new.features), new.y[:, None]
    quantiles = found[:, 1:]
    assert (np.diff(quantiles) >= 0).all() and (found[:, 0] == quantiles[:, 1]).all()
    assert ((y < quantiles).mean(axis=0) < np.add(LEVELS, 0.025)).all()
    assert ((y <= quantiles).mean(axis=0) > np.subtract(LEVELS, 0.025)).all()
    assert not trained.problem.target.non_negative or quantiles.min() >= 0

    best = np.column_stack([TRUTHS[truth](new.features).ppf(level) for level in LEVELS])
    ours, least = (
        np.mean([mean_pinball_loss(y, each[:, n], alpha=a) for n, a in enumerate(LEVELS)])
        for each in (quantiles, best)
    )
    assert trained.metric.score(new.y, found) == pytest.approx(ours)
    assert ours < 1.03 * least
    if truth != "outliers":  # whose mean loss is infinite
        assert trained.score.low < ours < trained.score.high
    if "counts" in truth:
        assert (quantiles == quantiles.round()).mean() > 0.99
    assert not quantile_coverage(trained, {}).finding.raised


def test_a_segment_that_is_not_covered_is_a_finding():
    trained = fit(drawn("spread alone", 2000, 0), (0.9,))
    constant = np.broadcast_to(np.quantile(trained.problem.y, [0.5, 0.9]), (2000, 2))
    coverage = quantile_coverage(replace(trained, held_out=constant), {})
    assert coverage.overall.worst.covered == pytest.approx(0.9)
    assert coverage.finding.raised and coverage.finding.columns == ("b",)


@pytest.mark.parametrize("rows", [12, 70])
def test_a_short_table_or_a_perfect_fit_gives_ordered_quantiles(rows):
    problem = drawn("skewed", rows, 0)
    for y in (problem.y, np.arange(rows) % 3.0, np.abs(problem.features["a"].to_numpy())):
        found = fit(replace(problem, y=y)).ensemble.predict(problem.features)[:, 1:]
        assert (np.diff(found) >= 0).all() and found.min() >= 0


def settings_of(**given):
    return parse_settings(TrainSettings, {"data": "rows.csv", "target": "y", **given})


def test_levels_or_the_metric_name_the_task():
    assert settings_of(quantiles=["0.9,0.1", 0.5]).quantiles == LEVELS
    assert settings_of(quantiles=0.9).task == settings_of(metric="pinball").task == "quantile"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"quantiles": "10,90"}, "above 0 and below 1"),
        ({"quantiles": "nan"}, "above 0 and below 1"),
        ({"exposure": "years"}, "in proportion to an exposure"),
        ({"metric": "poisson"}, "judged by pinball loss"),
        ({"task": "binary"}, "Quantiles are of a number"),
    ],
)
def test_settings_that_contradict_quantiles_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        settings_of(**{"quantiles": "0.9", **given})


def test_a_target_that_cannot_have_the_quantiles_is_refused():
    problem = drawn("skewed", 50, 0)
    with pytest.raises(InputError, match="needs at least 100 rows"):
        check_settings(problem, SearchSettings(quantiles=(0.5, 0.99)))
    with pytest.raises(InputError, match="only two values"):
        check_settings(replace(problem, y=np.arange(50) % 2.0), SearchSettings())


def test_a_challenger_or_a_refit_keeps_the_levels_and_constraints():
    earlier = Target("y", "quantile", quantiles=LEVELS, monotone={"a": 1, "b": -1, "c": 1})
    assert inherited_settings(earlier, settings_of(decreasing="A", drop="c")) == {
        "task": "quantile",
        "quantiles": LEVELS,
        "increasing": (),
        "decreasing": ("A", "b"),
        "exposure": None,
    }
    check_comparable(earlier, settings_of(increasing="A", metric="pinball"))
    for given in ({"quantiles": 0.9}, {"task": "regression"}, {"decreasing": "a"}):
        with pytest.raises(InputError, match="outfold promote"):
            check_comparable(earlier, settings_of(**given))
