import numpy as np
import pandas as pd
import pytest
from analysis.explanation.made_up import (
    YES_NO,
    Formula,
    boosted,
    fitted,
    friedman,
    known,
    mixed,
    mixed_signal,
    noisy,
    uniform,
    with_units,
)
from scipy.special import expit
from scipy.stats import spearmanr
from scipy.stats.contingency import association
from sklearn.inspection import partial_dependence as sklearn_dependence
from sklearn.tree import DecisionTreeRegressor

from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.analysis.explanation.correlated_features import associations
from outfold.analysis.explanation.partial_dependence import partial_dependence
from outfold.analysis.explanation.permutation_importance import permutation_importance
from outfold.analysis.explanation.run import explain, feature_importance
from outfold.core.problem import Target
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.intervals import interval_chapters
from outfold.report.page import render_page


def sizes(explanation):
    return {"*".join(sorted(g[0] for g in term.groups)): term.size for term in explanation.terms}


def test_a_fitted_model_of_friedmans_function_is_explained_by_its_real_columns():
    features = uniform(1000, 10)
    features["copy"] = features.x4
    explanation = explain(boosted(features, noisy(friedman(features))))
    ranked = [group.columns for group in explanation.groups]
    assert set(ranked[:5]) == {("x1",), ("x2",), ("x3",), ("x4", "copy"), ("x5",)}
    assert ranked[0] == ("x4", "copy")
    assert next(name for name in sizes(explanation) if "*" in name) == "x1*x2"
    assert {explanation.pairs[0].column, explanation.pairs[0].other} == {"x1", "x2"}


def test_terms_match_the_analysis_of_variance_worked_by_hand():
    trained = known(uniform(1000, 3) - 0.5, lambda f: 12 * f.x1 + 24 * f.x2 * f.x3)
    expected = {"x1": 12 / np.sqrt(12), "x2*x3": 2, "x1*x2": 0, "x1*x3": 0, "x2": 0, "x3": 0}
    assert sizes(explain(trained, thorough=True)) == pytest.approx(expected, abs=0.3)


def test_a_logistic_model_has_no_interaction():
    features = uniform(500, 2)

    def chances(f):
        return expit(np.outer(4 * f.x1 - 4 * f.x2, [-1, 1]))

    y = np.random.default_rng(1).binomial(1, chances(features)[:, 1])
    explanation = explain(known(features, chances, y, YES_NO))
    assert sizes(explanation)["x1*x2"] < 1e-3
    assert not explanation.pairs


def test_intervals_hold_the_true_importance_and_allow_for_repeated_rows():
    truth, held, held_if_ignored = np.sqrt(1 + 2 * 9 / 12) - 1, [], []
    for seed in range(60):
        units = np.repeat(np.arange(100), 8)
        features = uniform(100, 1, seed)
        y = noisy(3 * features.x1, seed=1000 + seed)[units]
        trained = known(features.take(units), lambda f: 3 * f.x1, y)
        for results, given in (
            (held, with_units(trained, units)),
            (held_if_ignored, with_units(trained, np.arange(800))),
        ):
            (found,) = permutation_importance(given, [("x1",)], 1600, seed)
            results.append(found.low <= truth <= found.high)
    assert np.mean(held) >= 0.87
    assert np.mean(held_if_ignored) < np.mean(held)


def test_what_a_model_only_memorised_has_no_importance():
    features = uniform(300, 4)
    explanation = explain(boosted(features, noisy(3 * features.x1)))
    assert explanation.groups[0].columns == ("x1",)
    assert all(group.value < 0.1 * explanation.groups[0].value for group in explanation.groups[1:])


def test_a_wide_model_keeps_twins_together_and_accounts_for_every_column():
    features = uniform(300, 300).assign(twin=lambda f: -f.x250)
    trained = known(features, lambda f: 9 * f.x250 + 4 * f.x3)
    explanation = explain(trained)
    assert [set(group.columns) for group in explanation.groups[:2]] == [{"x250", "twin"}, {"x3"}]
    named = [name for group in (*explanation.groups, explanation.rest) for name in group.columns]
    assert sorted(named) == sorted(features.columns) == sorted(explanation.importance)
    assert explanation.rest.value == 0
    assert feature_importance(trained) == explanation.importance


def test_associations_agree_with_scipy():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 4, 5000)
    second = np.where(rng.random(5000) < 0.5, first % 3, rng.integers(0, 3, 5000))
    frame = uniform(5000, 1).assign(x2=lambda f: np.exp(noisy(-f.x1, 0.3)))
    frame = frame.assign(a=pd.Categorical(first.astype(str)), b=pd.Categorical(second.astype(str)))
    found = associations(frame, frame.columns)
    assert found.x1.x2 == pytest.approx(-spearmanr(frame.x1, frame.x2).statistic, abs=0.005)
    assert found.a.b == pytest.approx(association(pd.crosstab(first, second)), abs=0.005)
    assert found.a.x1 < 0.05


def test_partial_dependence_agrees_with_scikit_learn():
    features = uniform(100, 5)
    tree = DecisionTreeRegressor(max_depth=5, random_state=0).fit(features, friedman(features))
    model = Formula(tree.predict, tuple(features.columns))
    effect = partial_dependence(model, features, "x4", 10_000, np.random.default_rng(0))
    theirs = sklearn_dependence(
        tree, features, ["x4"], custom_values={"x4": effect.values}, method="brute"
    )
    assert effect.predictions[:, 0] == pytest.approx(theirs["average"][0])


def test_local_effects_ignore_what_the_model_does_where_no_row_lies():
    features = uniform(1000, 1).assign(x2=lambda f: noisy(f.x1, 0.03))
    trained = known(features, lambda f: 5 * f.x1 + 100 * (abs(f.x1 - f.x2) > 0.3))
    (effect,) = explain(trained).effects
    assert (effect.column, effect.correlate) == ("x1", "x2")
    assert (effect.predictions - effect.average)[:, 0] == pytest.approx(
        5 * (effect.values - 0.5), abs=0.15
    )


def test_the_same_seed_gives_the_same_explanation_and_leaves_the_table_alone():
    features = mixed(200)
    trained, before = known(features, mixed_signal), features.copy()
    first, second = (render_page("", explanation_chapters(explain(trained, 3))) for _ in range(2))
    assert first == second
    pd.testing.assert_frame_equal(trained.problem.features, before)


THREE = Target("y", "multiclass", ("a", "b", "c"))
AWKWARD = {
    "ten rows, one column": lambda: fitted(uniform(10, 1), noisy(9 * uniform(10, 1).x1)),
    "ten rows, two classes": lambda: fitted(uniform(10, 1), uniform(10, 1).x1.gt(0.6) * 1, YES_NO),
    "a class of one row": lambda: fitted(
        mixed(100), [2, *(mixed_signal(mixed(100))[1:] > 4)], THREE
    ),
    "every kind of column": lambda: fitted(mixed(300), mixed_signal(mixed(300)) ** 2),
    "only text": lambda: fitted(mixed(60)[["note"]], np.arange(60) % 2, YES_NO),
    "only a gap tells": lambda: fitted(
        pd.DataFrame({"x": [1.0, np.nan] * 30}), np.arange(60) % 2, YES_NO
    ),
    "noise": lambda: fitted(uniform(32, 500), np.arange(32) % 3, THREE),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_get_a_whole_report(case):
    trained = AWKWARD[case]()
    explanation = explain(trained)
    chapters = [
        *error_chapters(trained),
        *interval_chapters(calibrate_conformal(trained)),
        *explanation_chapters(explanation),
    ]
    page = render_page(case, chapters)
    assert list(explanation.importance) == list(trained.problem.features.columns)
    assert "<svg" in page
    assert "nan" not in page.replace("criminant", "")
