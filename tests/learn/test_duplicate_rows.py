"""The ensemble is chosen for duplicates only where a source repeats its rows, and stays honest."""

import numpy as np
import pytest
from simulated import numeric_problem

from outfold.core.settings.learn import SearchSettings
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.duplicate_rows import copy_weights, with_copies_held_out
from outfold.learn.search.planning import TableShape, plan
from outfold.learn.training import combine, refit, search
from outfold.report.chapters.score import score_chapters


def population(task, size=3000):
    random = np.random.default_rng(0)
    x = random.normal(size=(size, 4))
    y = x[:, 0] + random.normal(size=size)
    return numeric_problem(x, y if task == "regression" else (y > 1.2) * 1, task)


def drawn(seed, count=1500):
    return np.random.default_rng(seed).integers(3000, size=count)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_the_weights_foretell_how_much_of_the_next_batch_repeats(task):
    errors = []
    for seed in range(10):
        problem = population(task).take(drawn(seed))
        weights = copy_weights(problem, make_folds(problem))
        share = weights.sum() / (weights.sum() + np.sum(weights == 0))
        errors.append(share - len(np.unique(drawn(seed))) / 3000)
    assert abs(np.mean(errors)) < 0.02


@pytest.mark.parametrize("kind", ["twice", "thrice", "in part", "oversampled"])
def test_rows_that_were_pasted_in_are_no_evidence_of_repeats_to_come(kind):
    source, rows = population("binary", 1500), np.arange(1500)
    added = {
        "twice": rows,
        "thrice": np.tile(rows, 2),
        "in part": rows[:400],
        "oversampled": np.random.default_rng(0).choice(rows[source.y == 1], 700),
    }[kind]
    problem = source.take(np.append(rows, added))
    folds = make_folds(problem)
    assert folds.units.max() + 1 == 1500
    assert copy_weights(problem, folds) is None


def test_a_first_row_is_held_out_with_no_copy_in_training_and_a_copy_with_one():
    folds = make_folds(population("regression").take(drawn(0)))
    splits = with_copies_held_out(folds.splits, folds.units)
    firsts = np.unique(folds.units, return_index=True)[1]
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(1500))
    for train, test in splits:
        assert not np.intersect1d(train, test).size
        seen = np.isin(folds.units[test], folds.units[train])
        np.testing.assert_array_equal(seen, ~np.isin(test, firsts))


def test_both_scores_hold_and_the_next_batch_gains():
    source = population("regression")
    problem, batch = source.take(drawn(0)), source.take(drawn(1, 5000))
    new = source.take(np.setdiff1d(np.arange(3000), drawn(0)))
    settings = SearchSettings(replay={"linear": 10, "boosting": 13})
    found = search(problem, make_folds(problem), settings, InlinePool())
    chosen = combine(found)
    trained = refit(found, chosen, InlinePool())
    on_new, on_batch = (
        trained.metric.score(each.y, trained.ensemble.predict(each.features))
        for each in (new, batch)
    )
    mixed = chosen.corrected.with_duplicates
    assert trained.score.low < on_new < trained.score.high
    assert mixed.low < on_batch < mixed.high
    # The best possible for a model that ignores the repeats is 1.
    assert on_batch < 0.96
    assert len(trained.scored) == len(np.unique(drawn(0)))
    assert score_chapters(found, chosen)[0].summary["score_with_duplicates"]["value"] == mixed.value


def test_single_rows_are_looked_up_only_when_asked_and_the_report_warns():
    source = population("regression")
    problem, repeats = source.take(drawn(0)), source.take(np.unique(drawn(0)))
    assert not any(c.holds_rows for c in plan(TableShape.of(problem), SearchSettings(budget=999)))
    settings = SearchSettings(store_rows=True, replay={"boosting+rare_crosses": 8})
    found = search(problem, make_folds(problem), settings, InlinePool())
    chosen = combine(found)
    predictions = refit(found, chosen, InlinePool()).ensemble.predict(repeats.features)
    assert np.std(repeats.y - predictions[:, 0]) < 0.5
    findings = [f for chapter in score_chapters(found, chosen) for f in chapter.findings]
    assert any(each.code == "holds_rows" and each.raised for each in findings)
