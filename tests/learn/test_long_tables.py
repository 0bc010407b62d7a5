"""A final fit on many more rows than the search used makes use of them."""

from itertools import islice

import numpy as np
from simulated import numeric_problem

from outfold.core.settings.learn import SearchSettings
from outfold.learn import training
from outfold.learn.candidate import Candidate
from outfold.learn.features.dense import LazyMatrix
from outfold.learn.models.families import boosting
from outfold.learn.models.registry import FAMILIES
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search import preparation, splits


def waves(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] + random.normal(0, 0.3, rows)
    return numeric_problem(x, y, "regression")


def test_more_rows_give_a_better_booster_even_where_its_rounds_are_capped(monkeypatch):
    monkeypatch.setattr(splits, "_MAX_TRAINING_CELLS", 0)
    monkeypatch.setattr(training, "_MAX_SHARED_CELLS", 0)
    monkeypatch.setattr(boosting, "_MAX_TREE_CELLS", 40_000 * 9 * 120)
    fresh, errors = waves(10_000, 1), []
    for problem in (waves(6000, 0), waves(40_000, 0)):
        settings = SearchSettings(replay={"boosting": 11})
        model = training.train_model(problem, make_folds(problem), settings).ensemble
        errors.append(np.std(fresh.y - model.predict(fresh.features)[:, 0]))
    assert sum(block.text.count(b"\nTree=") for block in model.members[0].fitted.blocks) == 120
    assert errors[1] < 0.97 * errors[0]


def test_a_network_reads_every_row_of_a_table_too_long_for_one_matrix(monkeypatch):
    problem, candidate = waves(3000, 0), Candidate("neural", "neural")
    assert FAMILIES["neural"].reads_blocks

    def fitted():
        prepared = preparation.Preparation(problem, 0, problem.target.type.loss)
        (member,) = islice(prepared.stages(candidate, 0), 1)
        rows = prepared._training_rows(candidate, member.view)[0]
        return type(rows), member.predict(prepared.matrix(member.view, prepared.encoded))

    whole = fitted()
    monkeypatch.setattr(preparation, "_MAX_DENSE_CELLS", 1000)
    by_blocks = fitted()
    assert (whole[0], by_blocks[0]) == (np.ndarray, LazyMatrix)
    np.testing.assert_allclose(by_blocks[1], whole[1], atol=1e-6)
