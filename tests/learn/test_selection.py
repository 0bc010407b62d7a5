from typing import get_args

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import f_oneway
from sklearn.datasets import load_diabetes

from outfold.core.problem import Target
from outfold.core.settings.learn import SelectorName
from outfold.learn.selection.registry import SELECTORS
from outfold.learn.selection.screening import p_values, response, unit_columns

NUMBER = Target("y", "regression")
CLASSES = Target("y", "multiclass", ("a", "b", "c", "never seen"))
SPARSE = ["significance", "impurity", "l1", "bic", "wrapper"]


def table(target, rows=200, columns=30):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    if target.classes:
        return X, (X[:, :3] + 0.5 * rng.normal(size=(rows, 3))).argmax(axis=1)
    return X, X[:, :3].sum(axis=1) + rng.normal(size=rows)


def test_the_settings_offer_every_selector():
    assert set(get_args(SelectorName)) == set(SELECTORS)


@pytest.mark.parametrize("target", [NUMBER, CLASSES])
@pytest.mark.parametrize("name", SELECTORS)
def test_real_columns_come_first_repeatably(name, target):
    X, y = table(target)
    before = X.copy()
    chosen = SELECTORS[name](X, y, target, 0)
    assert set(chosen[:3]) == {0, 1, 2} or name == "components"
    assert len(chosen) == len(set(chosen)) <= (8 if name in SPARSE else 30)
    assert np.array_equal(chosen, SELECTORS[name](X, y, target, 0))
    assert np.array_equal(X, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SELECTORS)
def test_awkward_tables_still_give_a_column(name):
    X, y = table(NUMBER, rows=8, columns=40)
    dummies = np.eye(4)[np.arange(8) % 4]
    for columns, goal, target in [
        (X, y, NUMBER),
        (X[:, :1], y, NUMBER),
        (np.zeros((8, 3)), y, NUMBER),
        (X, np.full(8, 0.1), NUMBER),
        (np.column_stack([y, y, X]), y, NUMBER),
        (dummies, np.arange(8) % 4, CLASSES),
        (X, np.zeros(8, dtype=int), CLASSES),
    ]:
        chosen = SELECTORS[name](columns, goal, target, 0)
        assert len(chosen) >= 1 and set(chosen) <= set(range(columns.shape[1]))


@pytest.mark.parametrize("name", ["significance", "l1", "bic", "wrapper"])
def test_ten_real_columns_are_found_among_a_thousand(name):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(500, 1000))
    chosen = SELECTORS[name](X, X[:, :10].sum(axis=1) + 2 * rng.normal(size=500), NUMBER, 0)
    assert (chosen < 10).sum() >= 9 and len(chosen) <= 30


def test_p_values_agree_with_scipy():
    X, y = table(CLASSES)
    expected = f_oneway(*(X[y == label] for label in range(3))).pvalue
    assert p_values(unit_columns(X), response(y, CLASSES)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["aic", "bic"])
def test_no_single_step_improves_the_criterion_as_statsmodels_computes_it(name):
    X, y = load_diabetes(return_X_y=True)
    chosen = set(SELECTORS[name](X, y, NUMBER, 0))

    def criterion(columns):
        return getattr(sm.OLS(y, sm.add_constant(X[:, sorted(columns)])).fit(), name)

    assert all(criterion(chosen) < criterion(chosen ^ {column}) for column in range(10))


def test_stepwise_removes_a_column_that_later_ones_replace():
    X, y = table(NUMBER, rows=1000, columns=4)
    X[:, 3] = X[:, :3].sum(axis=1) + 0.8 * X[:, 3]
    assert SELECTORS["significance"](X, y, NUMBER, 0)[0] == 3
    assert set(SELECTORS["bic"](X, y, NUMBER, 0)) == {0, 1, 2}


@pytest.mark.parametrize("name", ["redundancy", "components"])
def test_one_of_each_set_of_near_copies_is_kept(name):
    X, y = table(NUMBER, columns=12)
    copies = np.repeat(X[:, :4], 3, axis=1) + 0.1 * np.random.default_rng(1).normal(size=X.shape)
    assert sorted(SELECTORS[name](copies, y, NUMBER, 0) // 3) == [0, 1, 2, 3]


def test_impurity_sees_a_curve_that_has_no_slope():
    X, _ = table(NUMBER, rows=400)
    assert SELECTORS["impurity"](X, np.cos(2 * X[:, 7]), NUMBER, 0)[0] == 7
