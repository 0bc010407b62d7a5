"""What is particular to the families that have their own gradients or learn a structure."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.models.families import experts, projection_pursuit
from outfold.learn.models.families.bayes_net import fit_bayes_net
from outfold.learn.models.families.rules import fit_rules
from outfold.learn.models.family import TrainingData
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model
from outfold.report.chapters.rule_list import rule_list_chapters


def small_rows(classes):
    random = np.random.default_rng(0)
    y = np.arange(30) % classes if classes else random.normal(size=30)
    return TrainingData(random.normal(size=(30, 3)), y, classes, random.uniform(0.5, 1.5, 30))


def assert_gradients(objective, shapes):
    random = np.random.default_rng(1)
    arrays = [random.normal(size=shape) for shape in shapes]
    for position, gradient in enumerate(objective(*arrays)[1]):

        def loss(flat, at=position):
            return objective(*arrays[:at], flat.reshape(shapes[at]), *arrays[at + 1 :])[0]

        numeric = approx_fprime(arrays[position].ravel(), loss)
        assert gradient.ravel() == pytest.approx(numeric, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_projection_pursuit_descends_its_true_gradient(classes):
    rows = small_rows(classes)
    truth = rows.y_matrix[:, int(classes == 2) :]
    assert_gradients(
        lambda *arrays: projection_pursuit._objective(rows, truth, 1.0, *arrays),
        [(2, 3), (2, 10, truth.shape[1]), (truth.shape[1],)],
    )


@pytest.mark.parametrize("classes", [0, 3])
def test_experts_descend_their_true_gradient(classes):
    rows = small_rows(classes)
    design = experts._design(rows.x)
    assert_gradients(
        lambda *arrays: experts._objective(rows, design, rows.y_matrix.T, 1.0, *arrays),
        [(2, 4), (2, max(classes, 1), 4), (2,)],
    )


def test_the_bayes_net_links_dependent_columns_and_no_others():
    random = np.random.default_rng(2)
    x = random.normal(size=(3000, 5))
    x[:, 2] += x[:, 0]
    x[:, 4] += x[:, 2]
    net = next(fit_bayes_net(TrainingData(x, random.integers(2, size=3000), 2, np.ones(3000))))
    links = {frozenset(link) for link in enumerate(net.parents.tolist()) if link[1] >= 0}
    assert links == {frozenset({0, 2}), frozenset({2, 4})}


def test_a_gap_can_be_the_rule():
    x = np.random.default_rng(3).normal(size=(200, 2))
    x[:50, 1] = np.nan
    *_, fitted = fit_rules(TrainingData(x, np.isnan(x[:, 1]).astype(int), 2, np.ones(200)))
    assert fitted.rules == (((1, "is missing", 0.0),),)


def test_the_report_writes_rules_in_the_users_own_terms():
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"plan": pd.Categorical(random.choice(["free", "pro", "team"], 400))})
    frame["age"] = random.integers(20, 60, 400).astype(float)
    y = ((frame.plan == "pro") & (frame.age > 40)).to_numpy().astype(int)
    problem = Problem.of(frame, y, Target("churn", "binary", ("stays", "leaves"), 1))
    trained = train_model(problem, make_folds(problem), SearchSettings(models=("rules",)))
    first = rule_list_chapters(trained)[0].tables["rule_list"].iloc[0]
    assert set(first["if"].split(" and ")) == {"plan is pro", "age > 40"}
    assert first["then"] == "leaves"
