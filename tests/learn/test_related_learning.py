"""Bags and screening learn inside the fold, and folds and leak checks allow for related tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from related_tables import busy_shop, candidates

from outfold.analysis.leakage.detection import detect_leakage
from outfold.analysis.related.folds import following_as_of
from outfold.analysis.related.leakage import with_leaking_tables
from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.problem import Problem, Target
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.data.targets import build_problem
from outfold.learn.features.bags import fit_bags
from outfold.learn.features.dense import fit_dense
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.resampling.plan import make_folds
from outfold.learn.search.context import SearchContext
from outfold.learn.selection.optional_features import screened
from outfold.learn.training import train_model
from outfold.serving.predictors import PREDICTOR_MODULES


def baskets(seed, rows=1500, products=400):
    random = np.random.default_rng(seed)
    items = pd.DataFrame({"id": random.integers(0, rows, 3 * rows)})
    items["product_id"] = random.integers(0, products, len(items))
    items[list("abcd")] = random.normal(size=(len(items), 4))
    risk = pd.Series(random.normal(size=products)[items.product_id]).groupby(items.id).max()
    y = risk.reindex(range(rows), fill_value=0) + 0.3 * random.normal(size=rows)
    return pd.DataFrame({"id": range(rows), "y": y}), items


def problem_of(main, related, as_of=None, **settings):
    built = candidates(main, related, as_of)
    return built, built.marked(build_problem(built.table, TargetSettings(target="y", **settings)))


@pytest.fixture(scope="module")
def risky():
    main, items = baskets(0)
    return problem_of(main, {"items": {"data": items, "left_on": "id"}})[1]


def test_a_bag_holds_the_mean_and_extremes_of_its_levels_and_no_rare_one():
    bags = pd.Series(["⟦a ¦ b⟧"] * 20 + ["⟦b⟧"] * 20 + ["⟦Ann⟧"] * 2 + [None], dtype="str")
    targets = np.r_[np.ones(20), -np.ones(20), 9, 9, 0][:, None]
    encoder, values = fit_bags(bags, targets, 0)
    assert encoder.levels == ("a", "b")
    new = pd.Series(["⟦a⟧", "⟦b⟧", "⟦a ¦ b⟧", "⟦Ann⟧", "⟦new⟧", None], dtype="str")
    a, b, both, rare, unseen, none = encoder.encode(new)[:, 1:]
    assert a[0] > 0.8
    assert both.tolist() == pytest.approx([(a[0] + b[0]) / 2, b[0], a[0]])
    assert rare.tolist() == unseen.tolist() == values[40, 1:].tolist() == [0, 0, 0]
    assert np.isnan(none).all()


def test_a_training_row_cannot_read_its_own_target_in_its_bag(risky):
    noise = np.random.default_rng(0).normal(size=(len(risky), 1))
    bags = risky.features["items: levels of product_id"]
    encoder, values = fit_bags(bags, noise, 0)
    own, cross_fitted = (
        pd.Series(v[:, 1]).corr(pd.Series(noise[:, 0])) for v in (encoder.encode(bags), values)
    )
    assert abs(cross_fitted) < 0.1 < 0.3 < own


def test_screening_sees_only_its_fold(risky):
    split = make_folds(risky).splits[0]
    y = risky.y.copy()
    y[split[1]] = 100 * risky.features["items: sum of a"].to_numpy()[split[1]]
    first, second = (
        SearchContext(each, (split,), 0, risky.target.type.loss).prepared(0)
        for each in (risky, replace(risky, y=y))
    )
    assert "items: levels of product_id" in first.encoder.sources
    np.testing.assert_array_equal(first.encoded.values, second.encoded.values)


def test_screening_keeps_few_features_and_every_column_of_the_table_itself():
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(300, 80))).add_prefix("x")
    problem = Problem.of(
        features, (features.x50 * 2 + features.x60.abs() * 3).to_numpy(), Target("y", "regression")
    )
    kept = screened(replace(problem, optional=frozenset(features.columns[2:])), 0).features.columns
    assert {"x0", "x1", "x50", "x60"} <= set(kept)
    assert len(kept) <= 14


def test_the_bag_finds_risky_products_and_shuffled_targets_score_at_chance(risky):
    settings = SearchSettings(models=("boosting:shallow",))
    score = train_model(risky, make_folds(risky), settings).score
    assert score.high < 0.8 * score.baseline
    shuffled = replace(risky, y=np.random.default_rng(0).permutation(risky.y))
    score = train_model(shuffled, make_folds(shuffled), settings).score
    assert score.value > 0.99 * score.baseline


def test_folds_follow_as_of_and_must_where_targets_are_features():
    visits, orders, _ = busy_shop(rows=200)
    block = {"data": orders, "left_on": "customer", "time": "placed"}
    built, problem = problem_of(visits, {"orders": block}, "at", drop=("at",))
    assert make_folds(*following_as_of(problem, FoldSettings(), built)).time_column == "at"
    assert following_as_of(problem, FoldSettings(independent=True), built)[1].time is None

    block = {"data": visits, "left_on": "customer", "time": "at", "delay": "10 days"}
    built, problem = problem_of(visits, {"earlier": block}, "at")
    for train, test in make_folds(*following_as_of(problem, FoldSettings(), built)).splits:
        assert visits["at"][test].min() - visits["at"][train].max() > pd.Timedelta(days=10)
    grouped = following_as_of(problem, FoldSettings(group="customer"), built)
    assert make_folds(*grouped).kind == "group_time"
    with pytest.raises(InputError, match="must follow 'at'"):
        following_as_of(problem, FoldSettings(independent=True), built)


@pytest.mark.parametrize("leaking", [True, False])
def test_a_table_that_gives_the_target_away_is_named(leaking):
    main, items = baskets(1, rows=500)
    main["y"] = main.y > 1
    chosen = main.y[items.id].to_numpy() if leaking else items.a > 0
    related = {"refunds": items[chosen], "items": items}
    built, problem = problem_of(main, {n: {"data": t, "left_on": "id"} for n, t in related.items()})
    folds = make_folds(problem)
    leaks = with_leaking_tables(detect_leakage(problem, folds), problem, folds, built, (), 0)
    found = [each for each in leaks.findings if each.code == "leak"]
    assert {each.status for each in found} == {"warned" if leaking else "passed"}
    assert ("table 'refunds' gives the target away" in found[0].message) == leaking


def test_two_snapshots_whose_cosines_differ_by_rounding_do_not_blow_up_a_later_one():
    days = pd.DataFrame({"at": pd.to_datetime(["2004-04-01", "2005-04-01", "2006-04-01"])})
    encoder, encoded = fit_encoder(days[:2])
    assert np.abs(fit_dense(encoder, encoded).transform(encoder.encode(days))).max() < 100


def test_a_stored_model_of_related_tables_gives_the_same_values():
    path = Path(__file__).parents[1] / "fixtures" / "format-2" / "related.zip"
    (model, expected), (visits, orders, customers) = (
        storage.load(path, PREDICTOR_MODULES),
        busy_shop(rows=240),
    )
    found = model.predict(visits, related={"orders": orders, "customers": customers})
    np.testing.assert_allclose(found.prediction, expected, 1e-6, 1e-9)
    assert "orders: levels of product, last 10 rows" in model.main.ensemble.encoder.coders
