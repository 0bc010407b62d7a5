"""Racing drops what adds nothing, only on enough evidence, and a budget's additions must win."""

from dataclasses import replace

import numpy as np
import pytest
from simulated import numeric_problem

from outfold.learn.candidate import Candidate
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.context import SearchContext
from outfold.learn.search.fitting import FoldResult
from outfold.learn.search.model_selection import select_model
from outfold.learn.search.out_of_fold import CandidateResult, OutOfFoldPredictions
from outfold.learn.search.racing import Race


class Simulation:
    """Candidates whose held-out margins are the true ones plus a chosen error."""

    def __init__(self, rows, task="regression", shift=0.0):
        self.random = np.random.default_rng(0)
        self.truth = self.random.normal(size=rows) + shift
        noisy = self.truth + self.random.logistic(size=rows)
        y = noisy if task == "regression" else (noisy > 0) * 1
        problem = numeric_problem(self.truth[:, None], y, task)
        self.folds, self.metric = make_folds(problem), problem.target.metric()
        self.context = SearchContext(problem, self.folds.splits, 0, problem.target.type.loss)
        self.sample = np.arange(rows)

    def error(self, size):
        return self.random.normal(0, size, len(self.truth))

    def result(self, error, folds=2, **fields):
        margins = (self.truth + error)[None, :, None]
        fits = [FoldResult(margins[:, test], (0,), (), None) for _, test in self.folds.splits]
        return CandidateResult(Candidate("it", "boosting", **fields), tuple(fits[:folds]))

    def race(self):
        return Race(self.context, self.metric, self.folds, self.sample)


def test_a_copy_is_dropped_and_an_equal_with_its_own_errors_is_not():
    table = Simulation(5000)
    first = table.error(0.5)
    earlier, copy = [table.result(first)], table.result(first)
    assert table.race().is_hopeless(copy, earlier)
    assert not table.race().is_hopeless(table.result(table.error(0.5)), earlier)
    assert not replace(table.race(), exempt=["it"]).is_hopeless(copy, earlier)


@pytest.mark.parametrize("scarce", ["rows", "positives", "groups"])
def test_too_little_evidence_drops_no_copy(scarce):
    table = Simulation(500 if scarce == "rows" else 5000, "binary", -4.5 * (scarce == "positives"))
    if scarce == "groups":
        table.folds = replace(table.folds, kind="group", units=table.sample % 30)
    first = table.error(0.5)
    copy = table.result(first)
    assert not table.race().is_hopeless(copy, [table.result(first)])


@pytest.mark.parametrize(("default", "added", "used"), [(0.05, 0.7, False), (0.7, 0.1, True)])
def test_what_a_budget_adds_is_used_only_if_it_wins(default, added, used):
    table = Simulation(300)
    results = [table.result(table.error(default), 5)]
    results += [table.result(table.error(added), 5, for_budget=True) for _ in range(8)]
    oof = OutOfFoldPredictions(table.context, results, table.metric)
    assert oof.choose().weights[1:].any()
    assert select_model(oof, table.folds, table.sample)[0].weights[1:].any() == used
