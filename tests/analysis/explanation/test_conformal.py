import numpy as np
import pytest
from analysis.explanation.made_up import YES_NO, fitted, known, mixed, mixed_signal, noisy, uniform
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold.analysis.explanation.conformal import SET_SEPARATOR, ConformalPredictor
from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.problem import Target


def fanning(rows, seed):
    """The noise grows with a column that the mean does not depend on."""
    features = uniform(rows, 3, seed)
    return features, noisy(10 * features.x1 - 5, 0.1 + 2 * features.x2**2, seed + 1)


@pytest.fixture(scope="module")
def fan():
    features, y = fanning(2000, 0)
    trained = known(features, lambda f: 10 * f.x1 - 5, y)
    return trained.ensemble, calibrate_conformal(trained)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_new_rows_are_covered_at_the_level_asked_for(fan, level):
    model, conformal = fan
    features, y = fanning(20_000, 5)
    bounds = conformal.columns(features, model.predict(features), level)
    covered = (bounds["low"] <= y) & (y <= bounds["high"])
    assert covered.mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 2000))


def test_intervals_widen_with_the_noise_and_beat_a_constant_width(fan):
    model, conformal = fan
    features, y = fanning(5000, 5)
    bounds = conformal.columns(features, model.predict(features), 0.9)
    width, loud = bounds["high"] - bounds["low"], features.x2 > 0.8
    assert width[loud].mean() > 4 * width[features.x2 < 0.2].mean()
    assert width.mean() < 0.9 * conformal.constant_width
    assert ((bounds["low"] <= y) & (y <= bounds["high"]))[loud].mean() > 0.85


def test_a_width_learnt_from_noise_does_not_cost_coverage():
    covered = []
    for seed in range(8):
        trained = known(
            uniform(200, 30, seed), lambda f: f.x1 - 9, noisy(np.full(200, -9), 3, seed)
        )
        new = uniform(1000, 30, 99)
        bounds = calibrate_conformal(trained).columns(new, trained.ensemble.predict(new), 0.9)
        y = noisy(np.full(1000, -9), 3, 100 + seed)
        covered.append(((bounds["low"] <= y) & (y <= bounds["high"])).mean())
    assert np.mean(covered) > 0.88


def test_a_stored_model_gives_a_row_the_same_interval_in_any_batch(tmp_path):
    features = mixed(600)
    trained = fitted(features, noisy(mixed_signal(features), features["size"].fillna(1)))
    conformal, new = calibrate_conformal(trained), mixed(20, seed=3)
    storage.dump(conformal, tmp_path / "stored")
    predictions = trained.ensemble.predict(new)
    together = conformal.columns(new, predictions, 0.9)
    alone = storage.load(tmp_path / "stored").columns(new[7:8], predictions[7:8], 0.9)
    assert np.ptp(together["high"] - together["low"]) > 0
    assert (alone["low"][0], alone["high"][0]) == (together["low"][7], together["high"][7])


def test_a_target_that_is_never_negative_gets_no_negative_bound():
    features = uniform(300, 1)
    trained = known(features, lambda f: f.x1, np.abs(noisy(features.x1)))
    assert calibrate_conformal(trained).columns(features, trained.held_out, 0.9)["low"].min() == 0


def test_exact_predictions_get_intervals_of_no_width():
    features = uniform(300, 1)
    trained = known(features, lambda f: f.x1, features.x1.to_numpy())
    bounds = calibrate_conformal(trained).columns(features, trained.held_out, 0.9)
    assert np.array_equal(bounds["low"], bounds["high"])


def test_sets_hold_the_true_class_and_start_with_the_likeliest():
    def chances(f):
        odds = np.exp(4 * f.to_numpy())
        return odds / odds.sum(axis=1, keepdims=True)

    def draw(features, seed):
        return np.random.default_rng(seed).multinomial(1, chances(features)).argmax(axis=1)

    target, features, new = (
        Target("y", "multiclass", (7, 8, 9, 10)),
        uniform(3000, 4),
        uniform(4000, 4, 1),
    )
    conformal = calibrate_conformal(known(features, chances, draw(features, 2), target))
    sets = [
        s.split(SET_SEPARATOR) for s in conformal.columns(new, chances(new), 0.9)["prediction_set"]
    ]
    covered = [str(7 + label) in members for label, members in zip(draw(new, 3), sets, strict=True)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)
    assert [int(members[0]) - 7 for members in sets] == chances(new).argmax(axis=1).tolist()
    assert {len(members) for members in sets} == {1, 2, 3, 4}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 99))
def test_the_limit_is_the_least_that_guarantees_the_level(count, percent):
    conformal = ConformalPredictor(YES_NO, np.arange(1.0, count + 1))
    if 100 * count < percent * (count + 1):
        with pytest.raises(InputError, match="Ask for at most"):
            conformal.limit(percent / 100)
    else:
        rank = conformal.limit(percent / 100)
        assert 100 * (rank - 1) < percent * (count + 1) <= 100 * rank


@pytest.mark.parametrize("level", [0, 1, 90, -0.5, float("nan")])
def test_a_level_that_is_no_share_is_refused(fan, level):
    with pytest.raises(InputError, match="between 0 and 1"):
        fan[1].limit(level)


def rare_class(rows, seed):
    def chances(f):
        yes = 0.2 * f.x1.to_numpy() ** 5
        return np.column_stack([1 - yes, yes])

    features = uniform(rows, 1, seed)
    y = np.random.default_rng(seed + 1).random(rows) < chances(features)[:, 1]
    return known(features, chances, y.astype(int), YES_NO)


def test_a_rare_class_is_covered_as_often_as_a_common_one():
    conformal, new = calibrate_conformal(rare_class(40_000, 0)), rare_class(40_000, 5)
    members, y = conformal.members(new.held_out, 0.9), new.problem.y
    assert members[y == 1, 1].mean() == pytest.approx(0.9, abs=0.03)
    assert members[y == 0, 0].mean() >= 0.9
    # The common class was sampled, but the figures for all rows speak for the table.
    assert conformal.coverage[0].rows == 40_000
    assert conformal.coverage[0].size == pytest.approx(members.sum(axis=1).mean(), abs=0.02)


def test_classes_with_too_few_rows_share_a_limit():
    labels = np.r_[np.zeros(19, int), np.repeat([1, 2], 5)]
    target = Target("y", "multiclass", ("common", "few", "fewer", "never held out"))
    conformal = ConformalPredictor(target, np.arange(1, 30) / 100, labels=labels)
    assert conformal.class_limits(0.9).tolist() == [0.18, 0.29, 0.29, 0.29]
    assert conformal.class_limits(0.5).tolist() == [0.10, 0.22, 0.27, 0.15]
