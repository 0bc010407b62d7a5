"""The user's own estimators, through the engine alone."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from xgboost import XGBClassifier

import outfold
from outfold.analysis.assessment.own_models import compare_own, own_findings
from outfold.analysis.assessment.own_under_constraints import compare_with_constrained
from outfold.analysis.audit.plan import AuditPlan
from outfold.core import storage, user_code
from outfold.core.errors import InputError
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn.incremental import update
from outfold.learn.models.own.stored import StoredEstimator
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import combine, refit, search, train_model
from outfold.serving.model import DataWarning

FIXTURES = Path(__file__).parents[2] / "fixtures"
NUMBERS = ["x", "z"]


def table(rows=240, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"a{at:04}" for at in range(rows)],
            "x": random.normal(size=rows),
            "z": random.normal(size=rows),
            "doors": random.integers(2, 6, rows),
            "town": random.choice(["Ash", "Elm", "Oak"], rows),
            "new": random.random(rows) < 0.5,
        }
    )
    signal = frame["x"] + (frame["town"] == "Oak") + 0.7 * random.normal(size=rows)
    return frame.assign(y=np.where(signal > 0.6, "bad", "good"))


def pipeline(last=None):
    encoded = (OneHotEncoder(), ["town", "doors"])
    return make_pipeline(
        by_column(encoded, (StandardScaler(), NUMBERS)), last or LogisticRegression()
    )


def searched(frame, model, metric=None, **target):
    problem = build_problem(read_table(frame), TargetSettings(target="y", **target))
    given, objects = user_code.set_apart({"models": ["linear", ("mine", model)], "data": frame})
    settings = SearchSettings(models=given["models"], metric=metric)
    with user_code.holding(objects):
        return search(problem, make_folds(problem, FoldSettings(folds=2)), settings, InlinePool())


def own_predictions(found):
    oof = found.out_of_fold
    assert not found.skipped, found.skipped
    return oof.predict(oof.alone([r.candidate.name for r in oof.results].index("mine"), 0))


def pilot(found):
    assert not found.skipped, found.skipped
    return next(r for r in found.out_of_fold.results if r.candidate.name == "mine").folds[0].fit


def findings(found):
    blend = found.out_of_fold.alone(1, 0)
    return {each.code: each for each in own_findings(found, blend) if each.raised}


def by_hand(found, frame, model, method, y=None, keyword=None, weights=None):
    x, y, parts = frame.drop(columns="y"), frame["y"] if y is None else y, {}
    for train, test in found.folds.splits:
        options = {keyword: weights[train]} if keyword else {}
        fitted = clone(model).fit(x.iloc[train], y.iloc[train], **options)
        parts |= dict(zip(test, getattr(fitted, method)(x.iloc[test]), strict=True))
    return np.array([parts[at] for at in sorted(parts)])


class MeanEncoder(TransformerMixin, BaseEstimator):
    def fit(self, x, y):
        self.means_, self.dtypes_ = x.groupby("town")["x"].mean(), x.dtypes.astype(str).to_dict()
        self.centre_ = x[NUMBERS].mean().to_frame()
        return self

    def transform(self, x):
        return x.drop(columns="id")[NUMBERS].assign(town=x["town"].map(self.means_).astype(float))


def test_a_pipeline_predicts_as_it_does_by_hand_with_weights_and_its_own_labels():
    frame = table().assign(w=np.tile([0.5, 1.5], 120))
    model = pipeline(LogisticRegression(class_weight={"bad": 3, "good": 1}))
    found = searched(frame, model, weight="w")
    keyword, weights = "logisticregression__sample_weight", frame["w"].to_numpy()
    expected = by_hand(found, frame, model, "predict_proba", None, keyword, weights)
    order = [sorted(found.problem.target.classes).index(c) for c in found.problem.target.classes]
    np.testing.assert_allclose(own_predictions(found), expected[:, order], atol=1e-5)
    assert not findings(found)


def test_counts_are_fitted_as_rates_weighted_by_exposure():
    frame = table().assign(years=np.tile([0.5, 1.5], 120))
    frame["y"] = np.random.default_rng(0).poisson(frame["years"] * np.exp(0.4 * frame["x"]))
    model, years = pipeline(PoissonRegressor(alpha=0.01)), frame["years"].to_numpy()
    found = searched(frame, model, exposure="years")
    keyword = "poissonregressor__sample_weight"
    expected = by_hand(found, frame, model, "predict", frame["y"] / years, keyword, years)
    np.testing.assert_allclose(own_predictions(found)[:, 0], expected, rtol=1e-5)


def test_a_target_keeps_its_scale():
    frame = table().assign(y=lambda f: np.exp(3 + f["x"] + 0.1 * f["doors"]))
    model = TransformedTargetRegressor(pipeline(Ridge()), func=np.log, inverse_func=np.exp)
    found = searched(frame, model)
    np.testing.assert_allclose(
        own_predictions(found)[:, 0], by_hand(found, frame, model, "predict")
    )
    (comparison,) = compare_own(found)
    assert comparison.better == "own" and comparison.low > 0


def test_the_paired_comparison_tells_a_poor_model_from_an_equal_one():
    poor = make_pipeline(by_column(("passthrough", ["z"])), LogisticRegression())
    assert compare_own(searched(table(), poor))[0].better == "outfold"
    (equal,) = compare_own(searched(table(), LogisticRegression()))
    assert equal.better == "neither" and equal.low < equal.difference < equal.high


@pytest.mark.parametrize(
    ("model", "holds_rows"),
    [
        (XGBClassifier(n_estimators=10, max_depth=2), False),
        (LGBMClassifier(n_estimators=20), False),
        (HistGradientBoostingClassifier(max_iter=15), False),
        (RandomForestClassifier(8), True),
        (RidgeClassifier(), False),
        (pipeline(SVC()), True),
        (pipeline(KNeighborsClassifier(25)), True),
        (pipeline(MLPClassifier(4, max_iter=30, learning_rate_init=0.05)), False),
        (CalibratedClassifierCV(pipeline(RidgeClassifier()), cv=2), False),
        (
            GridSearchCV(pipeline(), {"logisticregression__C": [0.3, 1]}, cv=2, scoring="roc_auc"),
            False,
        ),
        (
            make_pipeline(
                by_column((TargetEncoder(), ["town"]), (SplineTransformer(3), NUMBERS)),
                SimpleImputer(),
                SelectKBest(k=8),
                LogisticRegression(),
            ),
            False,
        ),
    ],
    ids=lambda each: type(each[-1] if hasattr(each, "steps") else each).__name__,
)
def test_common_models_learn_and_are_stored_with_no_code_to_trust(model, holds_rows):
    found = searched(table(), model)
    assert metrics.roc_auc_score(found.problem.y, own_predictions(found)[:, 1]) > 0.75
    assert set(findings(found)) == ({"holds_rows"} if holds_rows else set())


@pytest.mark.parametrize("model", [XGBClassifier(n_estimators=5), RidgeClassifier()])
def test_a_class_may_be_missing_from_a_fold(model):
    frame = table(120).assign(y=lambda f: f["town"].mask(f.index == 3, "Beech"))
    found = searched(frame, model)
    classes = np.array(found.problem.target.classes)
    assert np.mean(classes[own_predictions(found).argmax(axis=1)] == frame["y"]) > 0.95


def test_own_code_gets_pandas_dtypes_and_loads_only_when_named(tmp_path, monkeypatch):
    frame = table().assign(size=pd.Categorical(["s", "m", "l"] * 80, ["s", "m", "l"], True))
    found = searched(frame, make_pipeline(MeanEncoder(), LogisticRegression()))
    fit = pilot(found).members[0].fitted
    assert fit.stored.estimator[0].dtypes_ == frame.drop(columns="y").dtypes.astype(str).to_dict()
    assert "--trust" in findings(found)["own_code"].message
    assert "leak" not in findings(found)

    storage.dump(fit, tmp_path / "fit")
    monkeypatch.setattr(user_code, "_trusted", set())
    rows = found.problem.all_columns
    with pytest.raises(InputError, match="MeanEncoder.*--trust"):
        storage.load(tmp_path / "fit").predict(rows)
    monkeypatch.setenv(user_code.TRUST_VARIABLE, MeanEncoder.__module__)
    np.testing.assert_array_equal(storage.load(tmp_path / "fit").predict(rows), fit.predict(rows))


def test_a_stored_model_imports_nothing_unnamed_and_nothing_through_a_named_module(
    tmp_path, monkeypatch
):
    (tmp_path / "named.py").write_text("from textwrap import dedent\ndef indent(x): return x\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(user_code, "_trusted", set())
    function = user_code.resolve("named:indent", "model")
    archive = StoredEstimator.of(FunctionTransformer(function)).archive
    function.__name__ = "dedent"
    borrowed = StoredEstimator.of(FunctionTransformer(function)).archive
    del sys.modules["named"]
    with pytest.raises(InputError, match="--trust named"):
        StoredEstimator(archive).load()
    assert "named" not in sys.modules
    user_code.trust(["named"])
    assert StoredEstimator(archive).load().func(3) == 3
    with pytest.raises(InputError, match="not that module's own code"):
        StoredEstimator(borrowed).load()
    del sys.modules["named"]


def test_stored_fits_of_this_format_predict_the_same():
    ensemble, plan, rows, expected = storage.load(FIXTURES / "format-2" / "own.zip")
    found = ensemble.predict(read_table(pd.DataFrame(rows)).frame)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert plan == AuditPlan(("town",))


def test_an_update_leaves_the_users_model_as_it_is():
    found = searched(table(), pipeline())
    ensemble = refit(found, combine(found), InlinePool()).ensemble
    learnt = update(ensemble, found.problem, 0)
    assert learnt.unchanged == ("mine",) and learnt.updated


def test_a_model_is_left_out_under_monotone_constraints():
    frame = table(60)
    model = outfold.Classifier(models=[pipeline(), "linear"], increasing=["x"], folds=2, cores=1)
    with pytest.warns(DataWarning, match="Pipeline was left out: nothing can ensure"):
        model.fit(frame.drop(columns="y"), frame["y"])


def test_a_model_is_still_compared_with_a_constrained_one():
    frame = table()
    problem = build_problem(read_table(frame), TargetSettings(target="y"))
    given, objects = user_code.set_apart(
        {"models": ["linear", ("mine", pipeline())], "data": frame}
    )
    # Against the data, so that the constrained model must lose.
    settings = SearchSettings(models=given["models"], decreasing=["x"])
    with user_code.holding(objects):
        trained = train_model(problem, make_folds(problem, FoldSettings(folds=2)), settings)
        (found,), failures = compare_with_constrained(trained, settings, InlinePool())
    assert "mine" not in [each.candidate.name for each in trained.ensemble.recipe.members]
    assert (found.model, found.better, failures) == ("mine", "own", [])
    assert found.value == pytest.approx(compare_own(searched(frame, pipeline()))[0].value)
    assert found.outfold == trained.score.value


def test_an_identifier_that_gives_the_target_away_is_a_leak():
    frame = table().sort_values("y").assign(id=np.arange(240))
    model = make_pipeline(by_column((StandardScaler(), ["id", "x"])), LogisticRegression())
    found = searched(frame, model)
    assert findings(found)["leak"].columns == ("id",)
    assert "id" in refit(found, combine(found), InlinePool()).ensemble.columns


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), {}, "could not convert"),
        (
            make_pipeline(FunctionTransformer(lambda x: x[NUMBERS]), LogisticRegression()),
            {},
            "lambda",
        ),
        (pipeline(), {"drop": ("town",)}, "'town', which no model may see .dropped by the user"),
        (make_pipeline(by_column(("passthrough", [1, 2])), LogisticRegression()), {}, "position"),
    ],
)
def test_a_model_that_cannot_be_delivered_is_skipped_with_its_cause(model, settings, cause):
    (skipped,) = searched(table(60), model, **settings).skipped
    assert (skipped.candidate, skipped.reason) == ("mine", "failed")
    assert pd.Series([skipped.detail]).str.contains(cause).all(), skipped.detail


def test_what_a_model_cannot_take_is_a_finding():
    frame = table().assign(w=np.tile([1.0, 2.0], 120))
    assert (
        "sample_weight"
        in findings(searched(frame, pipeline(KNeighborsClassifier()), weight="w"))[
            "own_model_fit"
        ].message
    )
    frame.loc[::7, "z"] = np.nan
    assert "imputer" in findings(searched(frame, pipeline()))["own_model_fit"].message


def test_columns_of_a_file_suit_a_pipeline_that_selects_categories():
    frame = table()
    words = by_column((OneHotEncoder(), make_column_selector(dtype_include="category")))
    problem = build_problem(read_table(frame), TargetSettings(target="y"))
    objects = user_code.GivenObjects({"mine": make_pipeline(words, LogisticRegression())})
    with user_code.holding(objects):
        settings = SearchSettings(models=("linear", "mine"))
        found = search(problem, make_folds(problem, FoldSettings(folds=2)), settings, InlinePool())
    assert len(pilot(found).members[0].fitted.stored.estimator[0].get_feature_names_out()) == 3


def test_a_row_that_a_pipeline_refuses_changes_no_other_row():
    found = searched(table(), pipeline())
    fit, rows = pilot(found).members[0].fitted, found.problem.features[:6].copy()
    rows["town"] = pd.Categorical(["Ash", "Yew", None, "Oak", "Oak", "Elm"])
    rows.loc[3:5, ["doors", "x"]] = [[2.2, 0], [9, 0], [3, np.nan]]
    alone = np.vstack([fit.predict(rows[at : at + 1]) for at in range(6)])
    np.testing.assert_allclose(fit.predict(rows), alone)
    np.testing.assert_allclose(alone[3], fit.predict(rows[3:4].assign(doors=2.0))[0])


def brier(y_true, y_pred, *, sample_weight=None):
    return np.average((y_true - y_pred) ** 2, weights=sample_weight)


def test_the_estimators_take_models_and_a_metric_as_objects():
    frame = table(120)
    x, y = frame.drop(columns="y"), frame["y"]
    broken = make_pipeline(StandardScaler(), LogisticRegression())
    model = outfold.Classifier(
        models=[pipeline(), broken, "linear"], metric=brier, folds=2, cores=1
    )
    with pytest.warns(DataWarning, match="Pipeline-2 was left out"):
        model.fit(x, y)
    assert {"Pipeline", "linear"} <= set(model.leaderboard_["model"])
    assert 0 < model.score_.value < model.score_.baseline < 0.26
    for changes, message in [
        ({"metric": metrics.roc_auc_score}, "is higher for right predictions"),
        ({"metric": metrics.f1_score}, "probabilities, not decided classes"),
        ({"models": [Ridge()]}, "is a regressor"),
        ({"models": "no_such_module:make"}, "cannot be imported"),
        ({"models": [StandardScaler()]}, "gives no scikit-learn estimator"),
    ]:
        with pytest.raises(InputError, match=message):
            clone(model).set_params(**changes).fit(x, y)
