"""The fit follows the metric."""

import numpy as np
import pytest
from simulated import numeric_problem

from outfold.core.errors import InputError
from outfold.core.settings.learn import SearchSettings
from outfold.learn.incremental import update
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.training import train_model


def trained(problem, **settings):
    return train_model(problem, make_folds(problem), SearchSettings(models=("linear",), **settings))


def rare_class():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    return numeric_problem(x, (random.logistic(size=2000) < 1.5 * x[:, 0] - 2.5) * 1, "binary")


def log_normal():
    random = np.random.default_rng(0)
    x = random.uniform(0, 2, size=(1500, 1))
    return numeric_problem(x, np.exp(x[:, 0] + random.normal(0, 0.8, 1500)), "regression")


def test_costs_set_the_threshold_that_decision_theory_gives():
    model = trained(rare_class(), costs={"yes": {"no": 9}}, metric="cost")
    assert threshold_of(model.ensemble.recipe.payoff, model.problem.target) == pytest.approx(
        0.1, abs=0.035
    )
    assert model.score.value < 0.7 * model.score.baseline


def test_costs_make_the_cost_the_headline_and_leave_the_probabilities():
    plain, costed = trained(rare_class()), trained(rare_class(), costs={"yes": {"no": 9}})
    assert (plain.score.metric, costed.score.metric) == ("log_loss", "cost")
    np.testing.assert_allclose(costed.held_out, plain.held_out)


def test_an_update_and_a_refit_score_by_the_models_own_costs():
    problem = rare_class()
    model = trained(problem, costs={"yes": {"no": 9}})
    decided = model.ensemble.decide(model.ensemble.predict(problem.features))
    cost = np.mean((decided != problem.y) * np.where(problem.y == 1, 9, 1))
    assert update(model.ensemble, problem, 0).score == pytest.approx(cost)
    again = train_model(problem, model.folds, SearchSettings(), recipe=model.ensemble.recipe)
    assert (again.score.metric, again.score.value) == ("cost", pytest.approx(cost, rel=0.05))


def test_costs_that_name_no_class_are_refused():
    with pytest.raises(InputError, match="Did you mean 'yes'"):
        trained(rare_class(), costs={"Yes": {"no": 9}})


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy"])
def test_a_decision_metric_moves_the_threshold_for_a_rare_class(metric):
    model = trained(rare_class(), metric=metric)
    at_one_half = model.problem.target.metric(metric)
    assert model.score.value > at_one_half.score(model.problem.y, model.held_out) + 0.05


def test_squared_error_gives_the_mean_even_through_a_logarithm():
    model = trained(log_normal())
    assert any(part.candidate.transformed for part in model.ensemble.recipe.members)
    predictions = model.ensemble.predict(model.problem.features)
    assert predictions.mean() == pytest.approx(model.problem.y.mean(), rel=0.04)


@pytest.mark.parametrize(("metric", "share"), [("mae", 0.5), ("simulated:upper_pinball", 0.8)])
def test_a_quantile_loss_gives_its_quantile(metric, share):
    model = trained(log_normal(), metric=metric)
    below = model.problem.y < model.ensemble.predict(model.problem.features)[:, 0]
    assert below.mean() == pytest.approx(share, abs=0.04)
