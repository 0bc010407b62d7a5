import time
from dataclasses import replace

import numpy as np
import pytest
from simulated import mixed_problem, numeric_problem

from outfold.analysis.assessment.baselines import search_findings
from outfold.analysis.assessment.leaderboard import leaderboard, selection_of
from outfold.core.errors import InputError
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.pool import InlinePool, LocalPool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.fitting import FoldJob, OutOfTime
from outfold.learn.training import combine, refit, search, train_model


def trained(problem, pool=None, recipe=None, **settings):
    folds = make_folds(problem, FoldSettings(folds=3))
    return train_model(problem, folds, SearchSettings(**settings), pool, recipe=recipe)


class FailingPool(InlinePool):
    """Fails one candidate's last fold."""

    def __init__(self, name, error):
        self.name, self.error = name, error

    def submit(self, function, handle, *arguments):
        def fail(*_):
            raise self.error

        job = arguments[0]
        doomed = isinstance(job, FoldJob) and (job.candidate.name, job.fold) == (self.name, 4)
        return super().submit(fail if doomed else function, handle, *arguments)


def test_the_model_is_the_same_on_any_number_of_cores():
    problem = mixed_problem("binary", 150)
    with LocalPool(3) as pool:
        spread = trained(problem, pool)
    alone = trained(problem)
    assert spread.score == alone.score
    features = mixed_problem("binary", 50, seed=1).features
    np.testing.assert_array_equal(
        spread.ensemble.predict(features), alone.ensemble.predict(features)
    )


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (OutOfTime(), "budget"),
        (MemoryError(), "candidate_failed"),
        (ValueError(), "candidate_failed"),
    ],
)
def test_a_candidate_without_every_fold_is_listed_and_not_compared(error, code):
    problem = mixed_problem("binary")
    settings = SearchSettings(models=("lda", "qda"))
    found = search(problem, make_folds(problem), settings, FailingPool("qda", error))
    assert [each.model for each in leaderboard(found.out_of_fold, combine(found).blend)] == ["lda"]
    (finding,) = search_findings(found)
    assert finding.code == code
    assert "qda" in finding.message


def test_a_search_cut_by_the_clock_can_be_replayed():
    problem, pool = mixed_problem("regression"), InlinePool()
    folds, settings = make_folds(problem), SearchSettings(budget=5)
    cut = search(problem, folds, settings, pool, deadline=time.monotonic() + 0.7)
    assert any(each.reason == "out of time" for each in cut.skipped)
    again = train_model(problem, folds, settings.model_copy(update={"replay": cut.replay}))
    first = refit(cut, combine(cut), pool)
    np.testing.assert_array_equal(
        again.ensemble.predict(problem.features), first.ensemble.predict(problem.features)
    )


def test_a_recipe_is_refitted_on_new_rows_without_a_search():
    first = trained(mixed_problem("regression"), models=("linear", "pcr"))
    later = mixed_problem("regression", seed=1)
    later = replace(later, y=-later.y)
    again = trained(later, recipe=first.ensemble.recipe)
    assert again.ensemble.recipe == first.ensemble.recipe
    assert again.score.value < again.score.baseline / 2


def test_a_family_that_cannot_predict_the_target_is_refused():
    with pytest.raises(InputError, match="'lda' predicts classes only"):
        trained(mixed_problem("regression"), models=("lda",))


def test_a_class_of_one_row_keeps_its_probability():
    problem = mixed_problem("multiclass", 100)
    problem = replace(problem, y=np.append(np.minimum(problem.y[:-1], 1), 2))
    predictions = trained(problem, models=("linear", "boosting")).ensemble.predict(problem.features)
    assert predictions.shape == (100, 3)
    assert 0 < predictions[:, 2].mean() < 0.1


def test_row_weights_decide_which_rows_are_fitted():
    x = np.random.default_rng(0).normal(size=(300, 1))
    flipped = np.arange(300) % 2 == 1
    problem = numeric_problem(x, np.where(flipped, -x[:, 0], x[:, 0]), "regression")
    model = trained(replace(problem, weights=np.where(flipped, 0.02, 1.98)), models=("linear",))
    assert np.corrcoef(model.ensemble.predict(problem.features)[:, 0], x[:, 0])[0, 1] > 0.99


def test_reweighted_training_wins_where_the_new_batch_lies():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 1))
    problem = numeric_problem(x, np.abs(x[:, 0]) + random.normal(0, 0.1, 600), "regression")
    importance = np.where(x[:, 0] > 0, 1.99, 0.01)
    settings = SearchSettings(models=("linear",))
    found = search(problem, make_folds(problem), settings, InlinePool(), importance=importance)
    best = min(
        leaderboard(found.out_of_fold, combine(found).blend), key=lambda each: each.reweighted
    )
    assert best.model == "linear+reweighted"


def sparse_problem(rows, columns, real):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    return numeric_problem(x, x[:, :real].sum(axis=1) + random.normal(size=rows), "regression")


def test_selection_finds_ten_features_among_a_thousand_and_beats_none():
    problem = sparse_problem(500, 1000, 10)
    found = search(problem, make_folds(problem), SearchSettings(models=("linear",)), InlinePool())
    values = {
        each.model: each.value for each in leaderboard(found.out_of_fold, combine(found).blend)
    }
    assert values["linear+l1"] < values["linear"] / 2
    steady = {
        name for name, share in selection_of(found.out_of_fold).frequencies.items() if share == 1
    }
    assert len(steady & {f"x{n}" for n in range(10)}) >= 9


def test_the_fewest_features_are_all_that_the_model_reads():
    problem = sparse_problem(300, 20, 3)
    model = trained(problem, models=("linear",), fewest_features=True).ensemble
    assert model.columns == ("x0", "x1", "x2")
    assert np.std(model.predict(problem.features[list(model.columns)])[:, 0] - problem.y) < 1.1
