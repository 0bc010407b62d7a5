"""The paired comparison, against SciPy and seeded simulations."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from outfold.analysis.predictor import MAIN
from outfold.analysis.promotion.rule import ModelPredictions, compare_models, non_inferiority_test
from outfold.core.problem import Target
from outfold.core.settings.runs import LifecycleSettings

NUMBER = Target("y", "regression")


def compared(old, new, units, metric="mae", margin=0.0):
    entrants = (ModelPredictions(NUMBER.metric(metric), errors[:, None]) for errors in (old, new))
    return non_inferiority_test(*entrants, np.zeros(len(old)), np.ones(len(old)), units, margin)


def test_a_mean_loss_gives_the_paired_t_test():
    old, new = np.random.default_rng(0).normal(size=(2, 50))
    found, expected = (
        compared(1.3 * old, new, np.arange(50)),
        stats.ttest_rel(abs(1.3 * old), abs(new)),
    )
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert found.p_value == pytest.approx(expected.pvalue / 2)


def test_rows_of_one_group_do_not_count_as_separate_evidence():
    generator, groups = np.random.default_rng(1), np.repeat(np.arange(15), 4)
    wins = np.zeros(2)
    for _ in range(150):
        old, new = generator.normal(size=(2, 15))[:, groups]
        wins += [compared(old, new, units).wins for units in (groups, np.arange(60))]
    assert wins[0] <= 8 and wins[1] >= 15


def test_by_default_an_equal_challenger_seldom_wins():
    margin = LifecycleSettings.model_fields["margin"].default
    generator, wins = np.random.default_rng(3), 0
    for _ in range(100):
        old, new = generator.normal(size=500) + 0.1 * generator.normal(size=(2, 500))
        wins += compared(old, new, np.arange(500) // 25, "rmse", margin).wins
    assert wins <= 6


def test_a_model_does_not_beat_itself_or_win_on_one_unit():
    errors = np.random.default_rng(2).normal(size=40)
    assert not compared(errors, errors, np.arange(40), margin=0.02).wins
    assert not compared(errors, 0.1 * errors, np.zeros(40, dtype=int)).wins
    assert compared(errors, 0.1 * errors, np.arange(40), "rmse").wins


def test_classes_are_matched_by_name_and_each_model_keeps_its_threshold():
    def model(classes, probabilities, payoff=None):
        main = SimpleNamespace(
            target=Target("y", "multiclass", classes),
            recipe=SimpleNamespace(payoff=payoff),
            reference=SimpleNamespace(score=SimpleNamespace(metric="accuracy"), costs=None),
        )
        return SimpleNamespace(
            parts={MAIN: main}, predict=lambda rows: np.tile(probabilities, (len(rows), 1))
        )

    rows = pd.DataFrame({"y": ["gone"] * 10 + ["kept"] * 20 + ["new"] * 70 + ["stranger"] * 5})
    old = model(("kept", "gone"), [0.6, 0.4], payoff=np.diag([1.0, 3.0]))
    found = compare_models(old, model(("new", "kept"), [0.7, 0.3]), rows, np.arange(105), 0)
    assert (found.rows, found.champion, found.challenger) == pytest.approx((100, 0.1, 0.7))
