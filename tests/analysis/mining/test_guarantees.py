from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.assessment.bounds import assess_bounds
from outfold.bounds import validation_bound
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model
from outfold.report.chapters.bounds import bounds_chapter
from outfold.report.page import render_page


@pytest.fixture(scope="module")
def classifier():
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    y = ((x > 0) ^ (random.random(1000) < 0.1)).astype(int)
    problem = Problem.of(pd.DataFrame({"x": x}), y, Target("y", "binary", ("a", "b"), 1))
    return train_model(problem, make_folds(problem), SearchSettings(models=("lda",)))


def test_the_bound_is_above_the_true_error_and_is_no_score(classifier):
    found = assess_bounds(classifier, 20)
    assert found.pooled == validation_bound(found.error, 1000, 20)
    assert 0.1 < found.pooled.value < found.strict.value < found.majority_error
    chapter = bounds_chapter(found)
    assert "not the score" in render_page("", [chapter])
    assert not chapter.verdict


def test_groups_count_once_each_and_a_vacuous_bound_says_so(classifier):
    folds = replace(classifier.folds, kind="group", units=np.arange(1000) // 125)
    found = assess_bounds(replace(classifier, folds=folds), 20)
    assert found.units == 8
    assert "vacuous" in render_page("", [bounds_chapter(found)])


def test_no_bound_is_claimed_for_later_times(classifier):
    later = replace(classifier, folds=replace(classifier.folds, kind="time"))
    assert "No bound on the error rate" in bounds_chapter(assess_bounds(later, 20)).blocks[0]
