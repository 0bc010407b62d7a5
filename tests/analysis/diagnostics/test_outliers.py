from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.analysis.diagnostics.outlier_weights import training_weights
from outfold.analysis.diagnostics.outliers import find_outliers


@pytest.mark.parametrize("kind", ["numbers", "classes", "missing values", "many columns"])
def test_clean_tables_seldom_raise_the_alarm(study, kind):
    raised = 0
    for seed in range(50):
        random = np.random.default_rng(seed)
        X = random.normal(size=(100, 25 if kind == "many columns" else 4)) + random.normal(
            size=(100, 1)
        )
        y = X.sum(axis=1) + random.normal(size=100)
        if kind == "missing values":
            X[random.random(X.shape) < 0.2] = np.nan
        problem = study.problem_of(X, y > 0 if kind == "classes" else y)
        design = build_design(problem, np.arange(100), 80, 0)
        raised += bool(find_outliers(problem, design, None, 0).flags)
    assert raised <= 5


def test_aggregates_of_related_rows_make_no_row_an_outlier(study, random):
    prices = random.normal(100, 5, size=(2000, 2))
    total = prices[:, 0] + prices[:, 1] * (np.arange(2000) % 5 == 0)
    age = np.r_[400, random.normal(40, 5, 1999)]
    problem = study.problem_of(np.c_[age, total, prices[:, 0]], random.random(2000) < 0.5)
    design = build_design(problem, np.arange(2000), 80, 0)
    assert find_outliers(problem, design, None, 0).count >= 400
    built = replace(problem, optional=frozenset(problem.features.columns[1:]))
    assert [flag.row for flag in find_outliers(built, design, None, 0).flags] == [1]


def test_a_clump_that_hides_from_cook_and_from_trees_is_found(study, line):
    X, y = line
    X[:90, :2] = X[:90, :2] / 3 + 7
    y[:90] -= 20
    found = study(X, y, predict=True)
    assert found.diagnosis.glms[0].influential.influence.cooks.max() < 0.1
    assert set(found["outlier"].rows[:90]) == set(range(1, 91))
    assert len(found["outlier"].rows) <= 93


def test_leverage_is_harmless_on_the_line_and_harmful_off_it(study, line):
    X, y = line
    X[0], y[0] = [12, 0, 0], 24
    X[1], y[1] = [0, 12, 0], 12
    found = study(X, y)
    assert found["harmless_leverage"].rows == (1,)
    assert found["outlier"].rows == found["influential"].rows == (2,)
    assert "x1 is 12" in found["outlier"].message
    refit = found.diagnosis.glms[0].influential.refit
    assert refit.score_without < refit.score_with


def test_where_the_relation_bends_rows_are_judged_out_of_fold(study, random):
    X = random.uniform(-2, 2, size=(1000, 2))
    y = 10 * np.cos(2 * X[:, 0]) + random.normal(size=1000)
    y[5] += 12
    flagged = study(X, y, predict=True).tables["flagged_rows"].query("finding == 'outlier'")
    assert flagged.iloc[0][["row", "method"]].tolist() == [6, "out-of-fold residual"]
    assert len(flagged) <= 3


@pytest.mark.parametrize("shape", ["long tails", "widening", "mostly zero"])
def test_the_shape_of_the_errors_is_not_a_list_of_outliers(study, random, shape):
    X, noise = random.uniform(1, 10, size=(5000, 2)), random.normal(size=5000)
    y = {
        "long tails": X[:, 0] + random.laplace(size=5000),
        "widening": X[:, 0] + noise * X[:, 0] / 3,
        "mostly zero": (random.random(5000) < 0.3) * (50 + X[:, 0] + noise),
    }[shape]
    assert len(study(X, y)["outlier"].rows) <= 10


def test_one_wild_cell_among_more_columns_than_rows_is_named(study, random):
    X = random.normal(size=(60, 300))
    X[7, 211] = 40
    finding = study(X, X[:, 0] > 0)["outlier"]
    assert (finding.rows, finding.columns) == ((8,), ("x211",))


def test_a_row_of_rare_levels_is_isolated(study, random):
    codes = random.choice(3, size=(800, 12), p=[0.6, 0.39, 0.01])
    codes[3] = 2
    frame = pd.DataFrame(np.array(["a", "b", "rare"])[codes]).add_prefix("x").astype("category")
    finding = study(frame, random.random(800) < 0.5)["outlier"]
    assert finding.rows[0] == 4
    assert "'rare'" in finding.message


def test_screening_touches_outliers_only_and_only_when_asked(study, line):
    X, y = line
    y[:5] += 30
    problem = study.problem_of(X, y)
    assert (training_weights(problem, "flag") == 1).all()
    assert np.flatnonzero(training_weights(problem, "remove") == 0).tolist() == [0, 1, 2, 3, 4]
    softened = training_weights(problem, "downweight")
    assert ((softened[:5] > 0) & (softened[:5] < 0.05)).all()
    assert (softened[5:] == 1).all()
    assert (problem.weights == 1).all()


def test_screening_never_removes_a_small_class_that_lies_apart(study, line):
    X, y = line[0], (line[1] > 0).astype(int)
    X[:6], y[:6] = X[:6] + 20, 2
    assert (training_weights(study.problem_of(X, y), "remove")[:6] == 1).all()
