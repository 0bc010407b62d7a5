"""A default model holds no row, and finding a row in it tells nothing of that row's target."""

import dataclasses
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from simulated import TARGETS

from outfold.analysis.drift.reference import build_reference
from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.analysis.explanation.shapley_background import fit_shapley_background
from outfold.analysis.mining.clustering.run import find_clusters
from outfold.core.disclosure import synthetic_points
from outfold.core.problem import Problem
from outfold.core.settings.analysis import ClusterSearchSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.candidate import Candidate
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.registry import FAMILIES
from outfold.learn.pool import InlinePool
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.planning import TableShape, plan
from outfold.learn.search.preparation import Preparation
from outfold.learn.training import combine, search, train_model
from outfold.report.chapters.score import score_chapters

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def simulate(rows, width, task, seed):
    """A problem, and the part of each target that its columns do not foretell."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, width))).add_prefix("x")
    signal = (frame["x0"] + np.sin(2 * frame["x1"])).to_numpy()
    y = signal + generator.normal(size=rows)
    if task == "binary":
        y, signal = (y > 0) * 1, stats.norm.cdf(signal)
    return Problem.of(frame, y, TARGETS[task]), y - signal


def arrays(value):
    """Every array of numbers in a stored object, and each mapping of columns as a matrix."""
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        value = list(value.values())
        if value and all(isinstance(each, np.ndarray) for each in value):
            value = np.column_stack(value)
    if isinstance(value, np.ndarray):
        yield np.nan_to_num(value.astype(float))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from arrays(each)


def normal_scores(table):
    """The same however each column was rescaled or coarsened."""
    return stats.norm.ppf((stats.rankdata(table, axis=0) - 0.5) / len(table))


def records(part, width):
    return [each for each in arrays(part) if each.shape[1:] == (width,) and len(each) >= 20]


def assert_holds_no_row(part, known, fresh):
    """A copy of a row is far nearer to it than to any row that was not trained on."""
    for table in records(part, known.shape[1]):
        near, far = (
            cdist(normal_scores(table), normal_scores(rows)).min(axis=1) for rows in (known, fresh)
        )
        assert np.mean(near < far / 3) < 0.1


def lookup_gains(part, known, fresh):
    """How much better the values beside the nearest record follow a training row's own noise."""
    (problem, _), gains = known, []
    for table in records(part, problem.features.shape[1]):
        beside = [
            each.reshape(len(table), -1) for each in arrays(part) if each.shape[:1] == (len(table),)
        ]
        values = np.hstack([each[:, :1] for each in beside])
        values = values[:, values.std(axis=0) > 0]
        ours, theirs = (
            stats.zscore(noise)
            @ stats.zscore(
                values[cdist(normal_scores(rows.features), normal_scores(table)).argmin(axis=1)]
            )
            / len(noise)
            for rows, noise in (known, fresh)
        )
        gains.append(np.max(np.abs(ours) - np.abs(theirs)))
    return gains


def chance(rows):
    """Three standard errors of a correlation."""
    return 3 / np.sqrt(rows)


def overfit(predictions, known):
    """How well a model's own predictions follow the noise of its training rows.

    Fitted weights cannot help telling this much: on a wide table, a linear model's slopes do too.
    """
    return np.corrcoef(predictions[:, -1], known[1])[0, 1]


SHAPES = [(150, 5), (150, 40), (2000, 5), (2000, 40)]


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize(("rows", "width"), SHAPES)
def test_what_a_model_keeps_of_its_table_is_no_row_and_no_target(rows, width, task):
    known, fresh = (simulate(rows, width, task, seed) for seed in (0, 1))
    trained = train_model(known[0], make_folds(known[0]), SearchSettings(models=("linear",)))
    reference = build_reference(trained, {})
    for part in (reference, fit_shapley_background(trained), calibrate_conformal(trained)):
        assert_holds_no_row(part, known[0].features, fresh[0].features)
    assert max(lookup_gains(reference, known, fresh)) < chance(rows)

    # A prediction is a key to look a row up by, too.
    def told(problem, noise):
        nearest = cdist(trained.ensemble.predict(problem.features), reference.held_out).argmin(
            axis=1
        )
        return np.corrcoef((reference.y - reference.held_out[:, -1])[nearest], noise)[0, 1]

    assert told(*known) - told(*fresh) < np.sqrt(2) * chance(rows)


@pytest.mark.parametrize(("width", "task"), [(5, "regression"), (40, "binary")])
def test_the_default_ensemble_holds_no_row(width, task):
    known, fresh = (simulate(200, width, task, seed) for seed in (2, 3))
    trained = train_model(known[0], make_folds(known[0], FoldSettings(folds=3)))
    assert_holds_no_row(trained.ensemble, known[0].features, fresh[0].features)
    fitted = overfit(trained.ensemble.predict(known[0].features), known)
    assert max(lookup_gains(trained.ensemble, known, fresh), default=0) < max(chance(200), fitted)


@cache
def prepared(width):
    known, fresh = (simulate(300, width, "regression", seed) for seed in (4, 5))
    return Preparation(known[0], 0, known[0].target.type.loss), known, fresh


@pytest.mark.parametrize("width", [5, 40])
@pytest.mark.parametrize("family", ["gaussian_process", "svm", "rbf_network", "knn"])
def test_only_a_family_that_says_so_holds_rows(family, width):
    preparation, known, fresh = prepared(width)
    candidate = Candidate(family, family, dict(FAMILIES[family].candidates[""]))
    *_, member = islice(preparation.stages(candidate, 0), 3)
    gain = max(lookup_gains(member, known, fresh))
    if FAMILIES[family].holds_rows:
        assert gain > 0.5
    else:
        assert_holds_no_row(member, known[0].features, fresh[0].features)
        x = preparation.matrix(member.view, preparation.encoded)
        assert gain < max(chance(300), overfit(member.predict(x), known))


@pytest.mark.parametrize("family", ["forest", "tree"])
def test_no_leaf_is_the_target_of_fewer_than_three_rows(family):
    preparation, *_ = prepared(5)
    for parameters in FAMILIES[family].candidates.values():
        *_, member = preparation.stages(Candidate(family, family, dict(parameters)), 0)
        x = preparation.matrix(member.view, preparation.encoded).astype(np.float32)
        assert (
            np.bincount((member.fitted.trees.leaves(x) + member.fitted.firsts).ravel()).min() >= 3
        )


@pytest.mark.parametrize("width", [5, 40])
def test_an_imputer_and_a_clustering_hold_no_row(width):
    known, fresh = (simulate(200, width, "binary", seed)[0] for seed in (6, 7))
    gappy = dataclasses.replace(known, features=known.features.copy())
    gappy.features.iloc[::4, 2] = np.nan
    preparation = Preparation(gappy, 0, gappy.target.type.loss)
    preparation.view_of(Candidate("it", "linear", imputer="neighbours"))
    found = find_clusters(known.features, ClusterSearchSettings(k=2, method="som"))
    for part in (preparation.views, found.assigner):
        assert records(part, width)
        assert_holds_no_row(part, known.features, fresh.features)


def test_a_cluster_of_one_row_is_reported():
    frame = simulate(12, 5, "binary", 0)[0].features
    found = find_clusters(frame, ClusterSearchSettings(k=8, method="kmeans"))
    assert "holds_rows" in [finding.code for finding in found.findings]


def test_a_rare_level_or_word_is_encoded_as_one_never_seen():
    problem, _ = simulate(200, 2, "regression", 0)
    towns = [f"town {at % 20}" for at in range(198)] + ["hamlet"] * 2
    notes = [f"plain word{at % 9}" for at in range(196)] + ["plain rare"] * 4
    frame = pd.DataFrame({"town": pd.Categorical(towns), "note": pd.array(notes, "string")})
    encoder, _ = fit_encoder(frame, 0, problem)
    asked = pd.DataFrame(
        {
            "town": pd.Categorical(["hamlet", "nowhere", "town 3"]),
            "note": pd.array(["plain rare", "plain none", "plain word3"], "string"),
        }
    )
    rare, new, common = encoder.encode(asked).values
    np.testing.assert_array_equal(rare, new)
    assert "hamlet" not in encoder.coders["town"].levels and (common != new).all()


@pytest.mark.parametrize("budget", [None, 3600])
@pytest.mark.parametrize("rows", [100, 5000, 1_000_000])
@pytest.mark.parametrize("classes", [0, 3])
def test_no_plan_holds_rows_unasked(rows, classes, budget):
    candidates = plan(TableShape(rows, 10, classes, 0.5, False), SearchSettings(budget=budget))
    assert not any(FAMILIES[each.family].holds_rows for each in candidates)


@pytest.mark.parametrize(("family", "warned"), [("knn", True), ("linear", False)])
def test_the_report_says_when_a_member_holds_rows(family, warned):
    problem, _ = simulate(150, 2, "regression", 0)
    found = search(problem, make_folds(problem), SearchSettings(models=(family,)), InlinePool())
    findings = [f for chapter in score_chapters(found, combine(found)) for f in chapter.findings]
    assert any(each.code == "holds_rows" and each.raised for each in findings) == warned


def test_a_column_that_is_constant_in_the_sample_does_not_stop_the_mixing():
    points = np.column_stack([np.random.default_rng(0).normal(size=(700, 3)), np.full(700, 0.1)])
    mixed = synthetic_points(points, 100, 0)
    assert np.isfinite(mixed).all() and np.allclose(mixed[:, 3], 0.1)
