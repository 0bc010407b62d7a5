from dataclasses import replace

import numpy as np
import pytest
from simulated import mixed_problem

from outfold.core.errors import InputError
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.incremental import update
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model


def ensemble_of(problem, model):
    folds = make_folds(problem, FoldSettings(folds=3))
    return train_model(problem, folds, SearchSettings(models=(model,))).ensemble


def loss(ensemble, problem):
    return problem.target.metric().score(problem.y, ensemble.predict(problem.features))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("model", ["linear", "boosting:shallow"])
def test_batches_improve_a_model_and_are_scored_before_it_learns_them(model, task):
    first = latest = ensemble_of(mixed_problem(task, 60), model)
    for seed in (1, 2, 3):
        batch = mixed_problem(task, 200, seed)
        updated = update(latest, batch, seed)
        assert updated.score == pytest.approx(loss(latest, batch))
        latest = updated.ensemble
    fresh = mixed_problem(task, 3000, seed=9)
    assert latest.rows == 660
    assert loss(latest, fresh) < 0.98 * loss(first, fresh)


def test_a_batch_moves_a_linear_model_by_its_share_of_the_rows():
    model, batch = (
        ensemble_of(mixed_problem("regression", 900), "linear"),
        mixed_problem("regression", 300, 1),
    )
    moved = update(model, replace(batch, y=batch.y + 4), 0).ensemble
    shift = np.mean(moved.predict(batch.features) - model.predict(batch.features))
    assert shift == pytest.approx(4 * 300 / 1200, abs=0.1)


def test_a_model_with_no_member_that_can_learn_is_refused():
    problem = mixed_problem("binary")
    with pytest.raises(InputError, match="--refit"):
        update(ensemble_of(problem, "lda"), problem, 0)
