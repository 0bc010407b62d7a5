from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from analysis.explanation.made_up import (
    NUMBER,
    YES_NO,
    boosted,
    fitted,
    friedman,
    known,
    mixed,
    mixed_signal,
    noisy,
    uniform,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold.analysis.explanation.shapley_background import fit_shapley_background
from outfold.analysis.explanation.shapley_values import reason_columns, shapley_values
from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.problem import Target


def reasons_of(trained, rows, count):
    model, target = trained.ensemble, trained.problem.target
    return pd.DataFrame(reason_columns(model, fit_shapley_background(trained), rows, target, count))


def total(columns):
    return columns.filter(regex="contribution|baseline").sum(axis=1).to_numpy()


@pytest.fixture(scope="module")
def binary():
    features = mixed(400)
    y = (noisy(mixed_signal(features)) > 4).astype(int)
    return boosted(features, y, YES_NO)


def test_contributions_equal_shapley_values_from_every_order():
    trained = known(uniform(600, 4), lambda f: 3 * f.x1 * f.x2 + np.sin(5 * f.x3) * f.x1 - f.x4)
    model, background, row = trained.ensemble, fit_shapley_background(trained), uniform(1, 4, 5)
    exact = pd.Series(0.0, row.columns)
    for order in permutations(row.columns):
        frame = pd.DataFrame(background.columns)[: len(background.weights)]
        for name in order:
            before = background.weights @ model.predict(frame)[:, 0]
            frame[name] = row[name][0]
            exact[name] += (background.weights @ model.predict(frame)[:, 0] - before) / 24
    found = shapley_values(model, background, row, NUMBER, 4)
    assert found.contributions[0] == pytest.approx(exact.to_numpy()[found.columns[0]])
    assert found.remainder[0] == pytest.approx(0, abs=1e-12)


def test_a_linear_model_gives_slope_times_distance_from_the_training_mean():
    features = np.exp(3 * uniform(3000, 20))
    slopes = np.linspace(-1, 1, 20)
    trained, rows = known(features, lambda f: f[features.columns] @ slopes), features[:100]
    exact = ((rows - features.mean()) * slopes).to_numpy()
    found = shapley_values(trained.ensemble, fit_shapley_background(trained), rows, NUMBER, 3)
    assert found.contributions == pytest.approx(
        np.take_along_axis(exact, found.columns, 1), abs=0.02
    )
    assert np.mean(found.columns[:, 0] == np.abs(exact).argmax(axis=1)) >= 0.98


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(5, 25), st.integers(1, 30), st.integers(12, 200))
def test_contributions_add_up_to_the_prediction(width, count, rows):
    trained, new = known(uniform(rows, width), lambda f: friedman(f) * f.x5), uniform(3, width, 1)
    columns = reasons_of(trained, new, count)
    assert total(columns) == pytest.approx(trained.ensemble.predict(new)[:, 0])
    assert columns.filter(like="reason_").shape[1] == min(count, width)


def test_a_wide_model_names_its_real_columns():
    trained = known(uniform(300, 400), lambda f: 5 * f.x399 + f.x7)
    row = uniform(1, 400, 1).assign(x399=1.0, x7=0.0)
    columns = reasons_of(trained, row, 3).loc[0]
    assert columns.reason_1.startswith("x399 = 1 (+2.")
    assert columns.reason_2.startswith("x7 = 0 (-0.")
    assert columns.reason_3 == ""


def test_a_stored_background_gives_a_row_the_same_reasons_in_any_batch(binary, tmp_path):
    storage.dump(fit_shapley_background(binary), tmp_path / "stored")
    stored, new = storage.load(tmp_path / "stored"), mixed(12, seed=4)
    together = reasons_of(binary, new, 3)
    assert total(together) == pytest.approx(binary.ensemble.predict(new)[:, 1])
    assert set(together.explained) == {"probability_yes"}
    for row in (0, 5, 11):
        alone = reason_columns(binary.ensemble, stored, new[row : row + 1], YES_NO, 3)
        pd.testing.assert_frame_equal(pd.DataFrame(alone, index=[row]), together[row : row + 1])


def test_reasons_show_gaps_new_levels_and_dates_as_they_were_given(binary):
    new = mixed(1).assign(
        size=np.nan, colour=pd.Categorical(["pink"]), when=pd.Timestamp("2025-11-30")
    )
    words = " ".join(reasons_of(binary, new, 5).filter(like="reason_").loc[0])
    assert "size is missing (" in words
    assert "colour = pink (" in words
    assert "when = 2025-11-30 (+" in words


def test_many_classes_explain_the_likeliest():
    features, target = uniform(200, 3), Target("y", "multiclass", ("a", "b", "c"))
    trained = fitted(features, features.to_numpy().argmax(axis=1), target)
    columns = reasons_of(trained, pd.DataFrame(np.eye(3), columns=features.columns), 2)
    assert columns.explained.tolist() == ["probability_a", "probability_b", "probability_c"]
    assert [words[:9] for words in columns.reason_1] == ["x1 = 1 (+", "x2 = 1 (+", "x3 = 1 (+"]


def test_the_background_holds_no_text_no_rare_level_and_no_real_row(tmp_path):
    features = mixed(400).join(uniform(400, 2))
    background = fit_shapley_background(known(features, mixed_signal))
    storage.dump(background, tmp_path / "stored")
    assert b"person" not in (tmp_path / "stored").read_bytes()
    assert set(background.columns["owner"]) == {None}
    assert {"red", "green", "blue"} <= set(background.columns["colour"])
    assert not np.isin(background.columns["x1"], features.x1).any()


def test_an_empty_batch_and_a_bad_count(binary):
    assert reasons_of(binary, mixed(5)[:0], 2).shape == (0, 7)
    with pytest.raises(InputError, match="at least one reason"):
        reasons_of(binary, mixed(5), 0)
