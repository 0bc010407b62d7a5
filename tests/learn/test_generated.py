"""Generated features: each kind is found where it helps, and none where nothing does."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated import TARGETS, problem_needing

from outfold.core import storage
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.settings.learn import SearchSettings
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.features.generated.cells import fit_cells, value_hashes
from outfold.learn.features.generated.view import KINDS
from outfold.learn.features.target_encoding import inner_folds
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.generation import FeatureGeneration
from outfold.learn.training import combine, refit, search, train_model


def generation(problem):
    encoder, encoded = fit_encoder(problem.features, 0, problem)
    return encoder, FeatureGeneration(problem, encoded, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_lowers_the_error_on_new_rows_where_the_target_needs_it(kind):
    train, test = problem_needing(kind, 0), problem_needing(kind, 1)
    folds, settings = make_folds(train), SearchSettings(models=("boosting",))
    errors = []
    for names in (["boosting"], ["boosting+generated", "boosting+crosses"]):
        chosen = settings.model_copy(update={"replay": dict.fromkeys(names, 9)})
        predictions = train_model(train, folds, chosen).ensemble.predict(test.features)
        errors.append(np.std(test.y - predictions[:, 0]))
    assert generation(train)[1].view((kind,)).generators
    assert errors[1] < 0.9 * errors[0]


@pytest.mark.parametrize("seed", range(3))
def test_noise_generates_nothing(seed):
    assert generation(problem_needing("none", seed))[1].view(tuple(KINDS)).generators == ()


def test_a_candidate_with_nothing_generated_is_not_fitted():
    problem = problem_needing("none", 0).take(np.arange(500))
    found = search(problem, make_folds(problem), SearchSettings(models=("boosting",)), InlinePool())
    skipped = {each.candidate: each.reason for each in found.skipped}
    assert skipped == dict.fromkeys(
        ["boosting+generated", "boosting+crosses"], "no generated features"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_rows_features_depend_on_no_other_row_and_survive_storage(kind, tmp_path):
    encoder, generated = generation(problem_needing(kind, 0))
    storage.dump(generated.view((kind,)), tmp_path / "view")
    view, rows = storage.load(tmp_path / "view"), problem_needing(kind, 1).features[:50].copy()
    rows.iloc[0] = np.nan
    together = generated.view((kind,)).transform(encoder.encode(rows))
    for position in (0, 7):
        alone = rows[position : position + 1].copy()
        for name in alone.select_dtypes("category"):
            alone[name] = alone[name].cat.remove_unused_categories()
        np.testing.assert_allclose(view.transform(encoder.encode(alone))[0], together[position])


def test_a_rows_own_target_is_not_in_its_encoding():
    random = np.random.default_rng(0)
    keys = random.integers(30, size=400).astype(np.uint64)
    targets = random.normal(size=(400, 1))
    changed = np.where(np.arange(400)[:, None] == 5, 100, targets)
    before, after = (fit_cells(keys, each, inner_folds(400, 0))[1] for each in (targets, changed))
    np.testing.assert_allclose(after[5], before[5], atol=1e-12)
    assert np.abs(after - before).max() > 1


def test_a_cell_of_few_rows_is_not_stored():
    sizes = [1, MIN_TARGETS - 1, MIN_TARGETS, 50]
    keys = value_hashes(pd.Series(np.repeat(list("abcd"), sizes), dtype="category"))
    cells, _ = fit_cells(keys, np.ones((len(keys), 1)), inner_folds(len(keys), 0))
    assert set(cells.keys) == set(keys[sum(sizes[:2]) :])
    assert not cells.look_up(keys[: sum(sizes[:2])]).any()


def test_random_effects_keep_no_rare_level_and_no_rows_own_target():
    problem = problem_needing("random_effects", 0)
    changed = replace(problem, y=np.where(np.arange(len(problem)) == 5, 6, problem.y))
    generations = [generation(each)[1] for each in (problem, changed)]
    before, after = (each.matrix(each.view(("random_effects",)))[:, -4:] for each in generations)
    assert np.abs(after - before)[5].max() < np.abs(after - before).max() / 10
    (fitted,) = generations[0].view(("random_effects",)).generators
    for tables, least in ((fitted.effects, MIN_TARGETS), (fitted.factors, 12)):
        assert tables
        for name, table in zip(fitted.columns, tables, strict=False):
            sizes = pd.Series(value_hashes(problem.features[name])).value_counts()
            assert sizes[table.keys].min() >= least


def test_members_share_the_generators_that_both_use():
    problem = problem_needing("crosses", 0, 1500)
    problem = replace(problem, y=problem.y + problem_needing("labels", 0, 1500).y)
    stages = {"boosting+generated": 5, "boosting+crosses": 5}
    found = search(problem, make_folds(problem), SearchSettings(replay=stages), InlinePool())
    chosen = combine(found)
    both = replace(chosen, blend=replace(chosen.blend, weights=np.array([0.5, 0.5])))
    trained = refit(found, both, InlinePool())
    model, test = trained.fold_models[0]
    assert len(trained.ensemble.views) == len(model.views) == 1
    np.testing.assert_allclose(model.predict(problem.features.take(test)), trained.held_out[test])


def test_the_screen_serves_classes_too():
    problem = problem_needing("crosses", 0)
    classes = replace(problem, y=np.digitize(problem.y, [-0.5, 0.5]), target=TARGETS["multiclass"])
    ((crosses,),) = (generation(classes)[1].view(("crosses",)).generators,)
    assert set(crosses.columns[0]) == {"shop", "item"}


def test_stored_generators_give_the_same_values():
    files = (Path(__file__).parents[1] / "fixtures" / "format-2").glob("generated*.zip")
    stored = {kind: each for file in files for kind, each in storage.load(file).items()}
    assert set(stored) == set(KINDS)
    for encoder, view, cells, expected in stored.values():
        rows = pd.DataFrame(cells).astype(dict.fromkeys(encoder.coders, "category"))
        np.testing.assert_allclose(view.transform(encoder.encode(rows)), expected, 1e-6, 1e-9)
