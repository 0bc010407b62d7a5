import numpy as np
import pandas as pd
import pytest
from simulated import mixed_problem
from sklearn.utils.estimator_checks import parametrize_with_checks

from outfold.app.estimators import Classifier, Regressor
from outfold.core.errors import InputError
from outfold.serving.model import DataWarning

QUICK = {"folds": 2, "cores": 1}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "a repeated row and a weighted one fall into folds differently"
    ),
}


@parametrize_with_checks(
    [Classifier(models=("lda",), **QUICK), Regressor(models=("pcr",), **QUICK)],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    check(estimator)


def test_a_frame_of_words_and_gaps_needs_no_preparation():
    train, test = mixed_problem("binary"), mixed_problem("binary", seed=1)
    labels = np.array(train.target.classes)
    model = Classifier(models=("linear",), **QUICK)
    model.fit(train.features.astype({"colour": str}), labels[train.y])
    assert model.score(test.features, labels[test.y]) > 0.85
    assert model.score_.high < model.score_.baseline


def shop(rows=120):
    random = np.random.default_rng(0)
    rate, kg = random.integers(5, 95, rows), random.uniform(1, 9, rows)
    return pd.DataFrame({"rate": [f"{each}%" for each in rate], "kg": kg}), rate + 10 * kg


@pytest.mark.parametrize("columns", [["rate", "kg"], ["kg"]])
def test_cells_are_refused_and_warned_of_as_predict_does(columns):
    frame, y = shop()
    frame = frame[columns]
    model = Regressor(models=("linear",), **QUICK).fit(frame, y)
    assert model.predict(frame.astype(str)) == pytest.approx(model.predict(frame))
    with pytest.raises(InputError, match="'kg' should hold numbers"):
        model.predict(frame.assign(kg="heavy"))
    with pytest.warns(DataWarning, match="1 in 'kg' .'heavy'"):
        model.predict(frame.assign(kg=["heavy", *frame.kg[1:]]))
    with pytest.warns(DataWarning, match="^120 rows with a value far outside"):
        assert model.predict(frame.assign(kg=1e300)).max() < 1.1 * y.max()


def test_a_fraction_is_not_taken_for_a_percentage():
    frame, y = shop()
    model = Regressor(models=("linear",), **QUICK).fit(frame, y)
    with pytest.raises(InputError, match="'rate'"):
        model.predict(frame.assign(rate=0.6))


def test_an_array_is_warned_of_too_and_reading_can_be_set():
    frame, y = shop()
    numbers = frame[["kg"]].to_numpy()
    model = Regressor(models=("linear",), reading={"missing": ["-1"]}, **QUICK).fit(numbers, y)
    assert model.predict([[-1]]) == model.predict([[np.nan]])
    with pytest.warns(DataWarning, match="^1 row with a value far outside"):
        model.predict([[5], [-999]])
