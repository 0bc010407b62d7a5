import numpy as np
import pytest
from analysis.assessment.simulated import panel, plain, problem_of
from scipy.special import softmax

from outfold.analysis.assessment.learning_curve import learning_curve, split_loss
from outfold.core.problem import Target
from outfold.core.settings.learn import FoldSettings
from outfold.learn.resampling.plan import make_folds
from outfold.report.chapters.learning_curve import learning_curve_chapter
from outfold.report.page import render_page


def curve_of(frame, classes=False, **named):
    problem = problem_of(frame, classes)
    return learning_curve(problem, make_folds(problem, FoldSettings(**named)))


def test_two_models_give_the_known_variance_and_bias():
    guesses = 1 + 2 * np.random.default_rng(0).normal(size=(2, 50_000, 1))
    loss, variance = split_loss(np.zeros(50_000), guesses, Target("y", "regression"))
    assert variance.mean() == pytest.approx(4, abs=0.1)
    assert (loss - variance).mean() == pytest.approx(1, abs=0.1)


def test_for_classes_two_models_estimate_the_loss_of_the_central_one():
    rng, target = np.random.default_rng(0), Target("y", "multiclass", (0, 1, 2))
    centre, y = rng.normal(size=(20_000, 3)), rng.integers(3, size=20_000)
    guesses = softmax(centre + 0.5 * rng.normal(size=(2, 20_000, 3)), axis=2)
    loss, variance = split_loss(y, guesses, target)
    assert variance.min() > -1e-9 and variance.mean() > 0.04
    central = target.row_losses(y, softmax(centre, axis=1)).mean()
    assert (loss - variance).mean() == pytest.approx(central, abs=0.01)


def test_more_rows_help_a_small_intricate_table():
    curve = curve_of(plain(500).assign(y=lambda f: f.a * f.b + np.sin(2 * f.c)))
    assert curve.finding.message.startswith("More rows would probably help")
    assert list(curve.rows) == [50, 100, 200, 400]
    assert "Learning curve" in render_page("", [learning_curve_chapter(curve)])


def test_more_rows_do_not_help_where_noise_is_all_that_is_left():
    curve = curve_of(plain(40_000))
    assert curve.finding.message.startswith("More rows are unlikely")
    assert curve.rows[-1] == 20_000 and "larger than that" in curve.finding.message
    assert curve.variances[0] > 2 * curve.variances[-2]
    assert curve.biases[-2] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("named", [{"group": "v"}, {"time": "year"}])
def test_any_folds_and_a_class_of_one_row_give_a_curve(named):
    frame = panel().assign(y=lambda f: np.where(f.index == 0, 2, f.y > 0))
    assert np.isfinite(curve_of(frame, classes=True, **named).losses).all()


def test_ten_rows_give_no_curve():
    curve = curve_of(plain(10))
    assert curve.finding.status == "not_run" and not learning_curve_chapter(curve).blocks
