from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from outfold.analysis.diagnostics.coefficients import estimate_coefficients
from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.core.settings.learn import FoldSettings
from outfold.learn.imputation.multiple import Variable, imputations, pool


def test_coefficients_and_limits_are_in_the_user_s_units(study, line):
    X, y = line[0] * [10, 0.1, 1] + 100, line[1]
    table = study(X, y, coefficient_intervals="likelihood").tables["coefficients"]
    assert table["term"].tolist() == ["x0", "x1", "x2"]
    theirs = sm.OLS(y, sm.add_constant(X)).fit()
    np.testing.assert_allclose(table["coefficient"], theirs.params[1:])
    np.testing.assert_allclose(table[["low", "high"]], theirs.conf_int()[1:])


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("kind", ["likelihood", "bootstrap"])
def test_the_kinds_of_interval_agree_where_the_model_is_right(study, line, random, kind, classes):
    X, y = line[0], line[1] + 2 * random.logistic(size=600)
    y = y > 0 if classes else y
    robust, other = (
        study(X, y, coefficient_intervals=one).diagnosis.glms[0].coefficients
        for one in ("robust", kind)
    )
    assert other.kind == kind
    np.testing.assert_allclose(other.high - other.low, robust.high - robust.low, rtol=0.15)


def test_grouped_rows_widen_the_intervals_unasked(study, random):
    shop = np.arange(800) // 20
    frame = pd.DataFrame({"size": random.normal(size=40)[shop], "shop": pd.Categorical(shop % 40)})
    frame["shop"] = frame["shop"].cat.rename_categories(str)
    y = random.normal(size=40)[shop] + 0.3 * random.normal(size=800)
    problem = study.problem_of(frame[["size"]], y)
    design = build_design(problem, shop, 80, 0)
    plain, grouped = (
        estimate_coefficients(design, y, problem.weights, False, units) for units in (None, shop)
    )
    assert grouped.high - grouped.low > 3 * (plain.high - plain.low)
    found = study(frame, y, folds=FoldSettings(group="shop"))
    assert found.diagnosis.glms[0].coefficients.kind == "cluster"


def test_intervals_still_hold_after_the_best_of_many_noise_columns_are_chosen(study):
    covered, flattered = [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        problem = study.problem_of(random.normal(size=(100, 150)), random.normal(size=100))
        design = build_design(problem, np.arange(100), 8, seed)
        choosing = np.setdiff1d(np.arange(100), design.fresh)
        for record, rows in [(covered, design.fresh), (flattered, choosing)]:
            found = estimate_coefficients(
                replace(design, fresh=rows), problem.y, problem.weights, False, None
            )
            record += list(found.low * found.high < 0)
    assert np.mean(covered) >= 0.92 > np.mean(flattered)


def test_no_interval_is_given_for_a_level_that_separates_the_classes(study, line):
    frame = pd.DataFrame({"x": line[0][:, 0], "plan": ["rare"] * 20 + ["usual"] * 580})
    y = (line[1] > 0) | (frame["plan"] == "rare").to_numpy()
    table = study(frame.astype({"plan": "category"}), y).tables["coefficients"].set_index("term")
    assert table["low"].isna().to_dict() == {"x": False, "plan = rare": True}


def test_rubin_s_rules_by_hand():
    pooled = pool(np.array([[1.0], [2.0], [3.0]]), np.full((3, 1), 2.0), 1e12)
    assert pooled.estimates == 2
    assert pooled.errors**2 == pytest.approx(2 + 4 / 3)
    assert pooled.freedom == pytest.approx(2 * (1 + 2 / (4 / 3)) ** 2)


def test_pooled_intervals_cover_where_one_imputation_does_not(study):
    covered = []
    for seed in range(80):
        random = np.random.default_rng(seed)
        X = random.normal(size=(200, 2))
        y = X.sum(axis=1) + random.normal(size=200)
        X[random.random(200) < np.where(y > 0, 0.8, 0.3), 0] = np.nan
        design = build_design(study.problem_of(X, y), np.arange(200), 80, seed)
        single = replace(design, missing=np.zeros_like(design.missing))
        results = [
            estimate_coefficients(d, y, np.ones(200), False, None, seed=seed)
            for d in (design, single)
        ]
        covered.append([one.low[0] < design.terms[0].scale < one.high[0] for one in results])
    pooled, single = np.mean(covered, axis=0)
    assert pooled >= 0.9 > single


def test_imputed_levels_are_real_levels_and_follow_the_other_columns(random):
    level = random.integers(3, size=600)
    truth = np.column_stack([np.eye(3)[level, 1:], 4 * level + random.normal(size=600)])
    X = truth.copy()
    X[:200, :2] = np.nan
    filled = next(imputations(X, [Variable(np.arange(2), categorical=True)], 0))
    assert set(map(tuple, filled[:, :2])) == {(0, 0), (1, 0), (0, 1)}
    assert (filled == truth).all(axis=1)[:200].mean() > 0.9
