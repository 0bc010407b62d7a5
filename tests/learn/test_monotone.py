"""The delivered model is monotone in its constrained columns, for every row and every value."""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from constrained import CONSTRAINTS, SIGNS, TARGETS, fit, tempting
from scipy.optimize import lsq_linear

from outfold.analysis.assessment.constraint_cost import constraint_cost
from outfold.analysis.assessment.constraints import constrained_effects
from outfold.core import storage
from outfold.core.errors import InputError, OutfoldError
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.models.family import TrainingData
from outfold.learn.models.linear_model import ridge_path
from outfold.learn.models.portfolio import TableShape
from outfold.learn.models.registry import FAMILIES
from outfold.learn.monotone import monotone_candidates, with_constraints
from outfold.learn.search.planning import plan
from outfold.learn.search.preparation import Preparation
from outfold.learn.training import check_settings
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import order_preserving, training_ranges


def delivered(trained):
    ranges = training_ranges(trained.problem.features)
    ranges = order_preserving(ranges, trained.ensemble.target.monotone)
    return TargetModel(trained.ensemble, trained.score, ranges)


def values_of(column):
    """Ascending: within the training range, just beyond it and far beyond it."""
    if column.dtype == "category":
        return pd.Categorical(column.cat.categories, column.cat.categories)
    inside = column.dropna().quantile(np.linspace(0, 1, 23)).to_numpy(column.dtype)
    beyond = np.ptp(inside) * np.array([0.1, 1, 3, 5, 10, 40])
    codes = [-1e12, -9999, -999, -998, -99, 1e12] if column.dtype == float else inside
    return np.unique(np.concatenate([inside[0] - beyond, inside, inside[-1] + beyond, codes]))


def violations(model, rows):
    """By column, how many rows break the constraint somewhere, in any output."""
    found, target = {}, model.target
    for name, sign in SIGNS.items():
        values = values_of(rows[name])
        swept = rows.loc[rows.index.repeat(len(values))].reset_index(drop=True)
        swept[name] = values.take(np.tile(np.arange(len(values)), len(rows)))
        outputs = model.predict(swept).reshape(len(rows), len(values), -1)
        outputs = outputs[:, :, [target.positive]] if target.classes else outputs
        wrong = sign * np.diff(outputs, axis=1) < -1e-10 * (1 + np.abs(outputs[:, 1:]))
        found[name] = int(wrong.any(axis=(1, 2)).sum())
    return found


NONE = dict.fromkeys(SIGNS, 0)
ABLE = [name for name, family in FAMILIES.items() if family.monotone]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("regression", {"models": ("linear",)}),
        ("skewed", {"models": ("linear", "additive", "boosting:arithmetic")}),
        ("regression", {"models": ("boosting:shallow",), "metric": "mae"}),
        ("regression", {"models": ("linear", "boosting:shallow"), "selector": "redundancy"}),
        ("first positive", {"models": ("linear", "forest:random", "boosting:random")}),
        ("second positive", {"models": ("additive", "tree", "boosting:arithmetic")}),
        ("poisson", {"models": ("additive", "forest:random", "boosting:shallow")}),
        ("tweedie", {"models": ("linear", "linear_boosting")}),
        ("quantile", {"models": ("linear",), "quantiles": (0.1, 0.9)}),
        ("count quantile", {"models": ("boosting:shallow",), "quantiles": (0.25, 0.8)}),
    ],
    ids=str,
)
def test_no_row_breaks_a_constraint(kind, settings):
    model = delivered(
        fit(tempting(kind, 0, 1200 if "quantile" in kind else 500), **settings, **CONSTRAINTS)
    )
    new = tempting(kind, 1, rows=60)
    assert violations(model, new.features) == NONE
    assert np.ptp(model.predict(new.features)) > 0
    can_learn = any(FAMILIES[each.candidate.family].update for each in model.recipe.members)
    if can_learn and not model.target.quantiles:
        # A long batch in which the effects are reversed pulls hard against the constraints.
        batch = tempting(kind, 2, rows=1500)
        order = np.argsort(model.predict(batch.features)[:, -1])
        y = np.empty_like(batch.y)
        y[order] = np.sort(batch.y)[::-1]
        assert violations(model.update(replace(batch, y=y), 0)[0], new.features) == NONE


def test_every_candidate_keeps_the_constraints_whether_or_not_it_wins():
    settings = SearchSettings(models=tuple(ABLE), store_rows=True, **CONSTRAINTS)
    problem = with_constraints(replace(tempting("regression", 0, 1500), time="lon"), settings)
    candidates = monotone_candidates(plan(TableShape.of(problem), settings), problem.target, True)
    assert any(each.generated for each in candidates)
    prepared, rows = (
        Preparation(problem, 0, problem.target.type.loss),
        tempting("regression", 1, 40),
    )

    def predict(member, features):
        return member.predict(prepared.matrix(member.view, prepared.encoder.encode(features)))

    for candidate in candidates:
        *_, member = islice(prepared.stages(candidate, 0), 7)
        model = SimpleNamespace(target=problem.target, predict=partial(predict, member))
        assert violations(model, rows.features) == NONE, candidate.name


def test_the_sweep_finds_violations_without_the_constraints_or_with_the_usual_clipping():
    problem, rows = tempting("regression", 0), tempting("regression", 1, rows=60).features
    free = fit(problem, models=("boosting:shallow",))
    assert all(violations(delivered(free), rows).values())
    linear = fit(problem, models=("linear",), **CONSTRAINTS)
    clipped = TargetModel(linear.ensemble, linear.score, training_ranges(problem.features))
    assert violations(clipped, rows)["visits"] == len(rows)

    target = replace(problem.target, monotone=SIGNS)
    with pytest.raises(OutfoldError, match="not monotone in 'income'"):
        constrained_effects(replace(free, problem=replace(problem, target=target)), 0)


def test_sign_constrained_ridge_agrees_with_bounded_least_squares():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4)) + random.normal(size=(300, 1))
    y = x @ [1, -1, 0.5, -0.5] + random.normal(size=300)
    rows = TrainingData(x, y, 0, np.ones(300), signs={0: 1, 1: 1, 2: -1})
    design = np.vstack([x - x.mean(axis=0), np.sqrt(3) * np.eye(4)])
    bounds = [0, 0, -np.inf, -np.inf], [np.inf, np.inf, 0, np.inf]
    expected = lsq_linear(design, np.append(y - y.mean(), np.zeros(4)), bounds).x
    np.testing.assert_allclose(next(ridge_path(x, rows, [3])).slopes[:, 0], expected, atol=2e-3)


def test_data_that_say_the_opposite_are_a_finding_and_have_a_cost():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(1500, 4)), columns=["true", "false", "bowl", "idle"])
    y = np.tanh(2 * x["true"]) - 0.5 * x["false"] + 0.4 * x["bowl"] ** 2
    problem = Problem.of(x, y.to_numpy() + random.normal(size=1500), TARGETS["regression"])
    free, bound, right = (
        fit(problem, models=("additive",), increasing=names) for names in ((), tuple(x), ("true",))
    )
    found = {each.column: each.finding for each in constrained_effects(bound, 0)}
    assert [name for name in found if found[name].raised] == ["false", "bowl"]
    assert "rises from -" in found["bowl"].message
    # Ignoring the line adds 0.25 to the variance, and flattening half of the bowl about 0.19.
    cost = constraint_cost(bound, free)
    assert cost.finding.raised and cost.low < np.sqrt(1.44) - 1 < cost.high
    assert not constraint_cost(right, free).finding.raised


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"increasing": ("incme",)}, "no column. Did you mean 'income'"),
        ({"increasing": ("income",), "decreasing": ("Income",)}, "in both"),
        ({"decreasing": ("shop",)}, "have no order"),
        ({"increasing": ("twin",)}, r"no feature \(leak\)"),
        ({"increasing": ("y",)}, r"no feature \(target\)"),
        ({"increasing": ("income",), "models": ("linear", "neural")}, "'neural' cannot be made"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(settings, message):
    problem = tempting("regression", 0).without({"twin": "leak"})
    with pytest.raises(InputError, match=message):
        check_settings(problem, SearchSettings(**settings))


def test_three_classes_have_no_probability_to_constrain():
    problem = replace(tempting("regression", 0), target=Target("y", "multiclass", (0, 1, 2)))
    with pytest.raises(InputError, match="has 3 classes"):
        check_settings(problem, SearchSettings(increasing=("income",)))


def test_stored_quantiles_and_constraints_predict_the_same():
    stored = storage.load(Path(__file__).parents[1] / "fixtures" / "format-2" / "quantiles.zip")
    for ensemble, expected in stored:
        found = ensemble.predict(tempting("regression", 1, rows=20).features)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
