import numpy as np
import pandas as pd
import pytest
from reading_tools import counts

from outfold.core.errors import InputError
from outfold.core.settings.data import ColumnSettings, TargetSettings
from outfold.core.settings.learn import SearchSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem, code_labels, informative_features
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.probe_model import fit_probe_model
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model
from outfold.serving.model import Model
from outfold.serving.predictors.target_model import TargetModel

RANDOM = np.random.default_rng(0)


def problem_of(y, columns=None, reserved=(), **settings):
    frame = pd.DataFrame({"x": np.sqrt(np.arange(len(y))), **(columns or {}), "y": y})
    return build_problem(read_table(frame), TargetSettings(target="y", **settings), reserved)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b"] * 10, "binary"),
        ([0.5, 2.5] * 10, "binary"),
        ([1, 2, 3] * 10, "multiclass"),
        (list(range(10)) * 10, "multiclass"),
        (list(range(26)) * 10, "multiclass"),
        ([1] * 60 + [2] * 39 + [3], "multiclass"),
        (RANDOM.poisson(1.2, 500), "regression"),
        (RANDOM.integers(18, 90, 500), "regression"),
        ([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 4, 5], "regression"),
        ([0.5, 1.5, 2.0] * 10, "regression"),
    ],
)
def test_the_task_is_told_from_the_target(y, task):
    assert problem_of(y).target.task == task


def test_a_doubtful_task_is_announced_and_can_be_overridden():
    assert "task_guessed" in counts(problem_of([1, 2, 3] * 10))
    problem = problem_of([1, 2, 3] * 10, task="regression")
    assert (problem.target.classes, problem.y[:3].tolist(), problem.findings) == ((), [1, 2, 3], ())


@pytest.mark.parametrize(
    ("y", "named", "positive"),
    [
        (["bad"] * 4 + ["good"] * 8, None, "bad"),
        (["bad"] * 4 + ["good"] * 8, "Good", "good"),
        (["yes", "no"] * 6, None, "yes"),
        (["yes", "no"] * 6, False, "no"),
        ([True] * 8 + [False] * 4, "true", True),
        ([1] * 8 + [0] * 4, "1", 1),
        (["01", "02"] * 6, 1, "01"),
    ],
)
def test_the_positive_class_is_the_rarer_unless_named(y, named, positive):
    target = problem_of(y, positive=named).target
    assert repr(target.classes[target.positive]) == repr(positive)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (["a", "b"] * 6, {"positive": "c"}, "--positive names 'c'"),
        (["a", "b", "c"] * 6, {"task": "binary"}, "needs two classes, but 'y' has 3"),
        (["a", "b"] * 6, {"task": "regression"}, "must hold numbers here, but holds 'a'"),
        ([f"c{at}" for at in range(20)], {}, "20 classes in 20 rows"),
        ([f"c{at}" for at in range(1001)] * 2, {}, "the limit is 1,000 classes"),
        (pd.date_range("2026-01-01", periods=12), {}, "holds dates"),
        (["a", "b"] * 6, {"drop": ("x",)}, "No column is left"),
        (["a", "b"] * 6, {"drop": ("y",)}, "is the target"),
        (["a", "b"] * 6, {"drop": ("x",), "keep": ("x",)}, "both --drop and --keep"),
        (["a", "b"] * 6, {"keep": ("xx",)}, "--keep names 'xx'"),
    ],
)
def test_what_cannot_be_learnt_is_refused(y, settings, message):
    with pytest.raises(InputError, match=message):
        problem_of(y, **settings)


def test_weights_have_a_mean_of_one_and_are_no_feature():
    problem = problem_of(["a", "b"] * 6, {"w": [0, None] + [1, 3] * 5}, weight="w")
    assert problem.weights.tolist() == [0.5, 1.5] * 5
    assert (list(problem.features), problem.rows[0], counts(problem)["no_weight"]) == (["x"], 3, 2)
    with pytest.raises(InputError, match="negative in row 2"):
        problem_of(["a", "b"] * 6, {"w": [1, -1] * 6}, weight="w")


def test_counters_are_left_out_but_measurements_and_entities_stay():
    columns = {
        "position": np.arange(200),
        "left_of_a_split": RANDOM.permutation(400)[:200] + 5000,
        "CustomerID": RANDOM.permutation(10**6)[:200],
        "population": np.sort(RANDOM.permutation(10**6)[:200]),
        "year": np.arange(1800, 2000),
        "nr": np.repeat(np.arange(50), 4),
        "ticked": ["x", None] * 100,
    }
    problem = problem_of(["a", "b"] * 100, columns)
    assert list(problem.features) == ["x", "population", "year", "nr", "ticked"]
    assert list(problem.context) == ["position", "left_of_a_split", "CustomerID"]


def test_a_reserved_column_reaches_the_context_even_if_dropped():
    problem = problem_of(["a", "b"] * 6, {"g": [1] * 12, "z": [1, 2] * 6}, ["G"], drop=("g", "z"))
    assert (list(problem.context), set(problem.dropped)) == (["g"], {"g", "z"})


def test_features_without_a_target():
    table = read_table(pd.DataFrame({"id": range(12), "x": [1, 2] * 6, "z": [1, 2] * 6}))
    frame, dropped = informative_features(table, ColumnSettings(drop=("z",)))
    assert (list(frame), set(dropped)) == (["x"], {"id", "z"})


@pytest.mark.parametrize(
    ("y", "later"),
    [
        (["no", "yes"], ["YES", None, "maybe", "no"]),
        ([False, True], ["true", "", None, "FALSE"]),
        ([1, 2], [2.0, None, 3.0, 1.0]),
        (["01", "02"], [2, None, 3, 1]),
    ],
)
def test_later_labels_are_coded_however_they_are_spelt(y, later):
    table = read_table(pd.DataFrame({"y": later}))
    positions, coded = code_labels(table, problem_of(y * 6).target)
    assert (positions.tolist(), coded.tolist()) == ([0, 3], [1, 0])


@pytest.mark.parametrize(
    "labels", [(False, True), (1, 2, 3), ("007", "07", "7"), ("FALSE", "TRUE")]
)
def test_predictions_come_back_in_the_values_that_were_given(labels):
    y = [label for label in labels for _ in range(10)]
    table = read_table(pd.DataFrame({"x": np.sqrt(np.arange(len(y))), "y": y}))
    problem = build_problem(table, TargetSettings(target="y"))
    trained = train_model(problem, make_folds(problem), SearchSettings(models=("lda",)))
    model = Model(table.schema, TargetModel(trained.ensemble, trained.score))
    predicted = model.predict(table.frame)
    assert repr(predicted.prediction.drop_duplicates().tolist()) == repr(list(labels))


def test_blank_and_infinite_targets_are_left_out_and_counted():
    problem = problem_of([None, np.inf, None, None, *np.linspace(0, 1, 12)])
    assert (problem.rows[0], len(problem), counts(problem)["missing_target"]) == (5, 12, 4)


def test_a_long_table_with_an_identifier_many_levels_and_free_text():
    rows = 50_000
    level, late = RANDOM.integers(0, 5000, rows), RANDOM.random(rows) < 0.5
    columns = {
        "key": [f"K{at}" for at in range(rows)],
        "shop": [f"shop{at}" for at in level],
        "note": [
            f"the parcel number {at % 999} came {'late' if x else 'early'}"
            for at, x in enumerate(late)
        ],
    }
    y = 2.0 * (level % 2) + 2.0 * late + RANDOM.normal(0, 0.1, rows)
    problem = problem_of(y, columns)
    assert problem.dropped == {"key": "identifier"}
    assert "key" in problem_of(y, columns, keep=("key",)).features
    model = fit_probe_model(problem.take(np.arange(40_000)))
    errors = model.predict(problem.features[40_000:])[:, 0] - y[40_000:]
    # Either column alone leaves an error of 1.
    assert errors.std() < 0.7
    assert len(fit_encoder(problem.features[:10_000])[0].names) < 500
