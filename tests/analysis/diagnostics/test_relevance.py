"""Beside a delivered model, only what concerns it is a warning."""

import numpy as np
import pytest
from scipy.special import expit

from outfold.analysis.diagnostics.run import diagnose
from outfold.core.settings.analysis import InferenceSettings
from outfold.learn.resampling.plan import make_folds
from outfold.report.chapters.diagnostics import diagnostics_chapters


@pytest.fixture
def beside(study):
    def findings(X, y, predicted, thorough=False):
        problem = study.problem_of(X, y)
        held = (
            np.column_stack([1 - predicted, predicted]) if y.dtype == bool else predicted[:, None]
        )
        held_out = np.arange(len(y)), held
        found = diagnose(problem, make_folds(problem), InferenceSettings(), held_out, thorough)
        return {each.code: each for c in diagnostics_chapters(found) for each in c.findings}

    return findings


def test_a_curve_warns_only_if_the_model_missed_it(beside, line):
    X, y = line
    straight, bend = 2 * X[:, 0] - X[:, 1], X[:, 2] ** 2
    assert beside(X, y + bend, straight + 1)["nonlinearity"].raised
    followed = beside(X, y + bend, straight + bend)["nonlinearity"]
    assert not followed.raised and "x2" in followed.columns


def test_surprising_labels_warn_only_beyond_chance_but_are_always_listed(beside, random):
    X = random.normal(size=(2000, 2))
    chance = expit(12 * X[:, 0])
    y = random.random(2000) < chance
    correct = beside(X, y, chance)["mislabel"]
    assert not correct.raised and correct.rows
    assert beside(X, y, chance, thorough=True)["mislabel"].raised
    flipped = y ^ (random.random(2000) < 0.05)
    assert beside(X, flipped, 0.05 + 0.9 * chance)["mislabel"].raised


@pytest.mark.parametrize(("error", "raised"), [(6, False), (60, True)])
def test_an_outlier_warns_only_if_it_is_wild_or_costly(beside, line, error, raised):
    X, y = line
    truth = 2 * X[:, 0] - X[:, 1]
    y[0] = truth[0] + error
    finding = beside(X, y, truth)["outlier"]
    assert (finding.raised, finding.rows) == (raised, (1,))


def test_missing_values_that_all_but_tell_the_target_warn(beside, random):
    X, y = random.normal(size=(600, 2)), random.random(600) < 0.3
    X[y & (random.random(600) < 0.7), 1] = np.nan
    assert beside(X, y, np.full(600, 0.3))["informative_gaps"].raised
