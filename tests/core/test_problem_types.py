"""What every problem type must do."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.settings.data import TargetSettings

ROOT = Path(__file__).parents[2]
CASES = [
    pytest.param(each, outputs, id=f"{name}-{outputs}")
    for name, each in PROBLEM_TYPES.items()
    for outputs in ((2, 4) if each.has_classes else (1,))
]


def sample(problem_type, outputs, rows=60):
    random = np.random.default_rng(0)
    y = (
        random.integers(outputs, size=rows)
        if problem_type.has_classes
        else random.gamma(2, size=rows)
    )
    members = random.normal(size=(3, rows, outputs if outputs > 2 else 1))
    return y, members, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize(("problem_type", "outputs"), CASES)
def test_the_link_and_its_inverse_undo_each_other(problem_type, outputs):
    loss, (_, members, _) = problem_type.loss, sample(problem_type, outputs)
    predictions = loss.inverse_link(members[0])
    assert predictions.shape == (60, outputs)
    np.testing.assert_allclose(loss.inverse_link(loss.link(predictions)), predictions, atol=1e-5)


@pytest.mark.parametrize(("problem_type", "outputs"), CASES)
def test_newtons_step_agrees_with_finite_differences(problem_type, outputs):
    loss, (y, members, weights) = problem_type.loss, sample(problem_type, outputs)
    point, steps = np.array([0.2, 0.5, 0.1]), 1e-3 * np.eye(3)

    def predict(at):
        return loss.inverse_link(np.tensordot(at, members, 1))

    def slopes(at):
        total = [[weights @ loss.per_row(y, predict(at + s * d)) for d in steps] for s in (1, -1)]
        return np.subtract(*total) / 2e-3

    curvature = np.array([slopes(point + step) - slopes(point - step) for step in steps]) / 2e-3
    gradient, hessian = loss.derivatives(members, y, predict(point), weights)
    np.testing.assert_allclose(
        np.linalg.solve(hessian, gradient), np.linalg.solve(curvature, slopes(point)), rtol=1e-3
    )


def test_the_task_setting_offers_every_problem_type():
    offered, _ = get_args(TargetSettings.model_fields["task"].annotation)
    assert set(get_args(offered)) == set(PROBLEM_TYPES)


def test_only_a_problem_type_knows_which_it_is():
    names = "|".join(PROBLEM_TYPES)
    asking = re.compile(rf"""task (==|!=|in|not in) \(?["']({names})["']""")
    files = [file for top in ("src", "tasks", "flows") for file in (ROOT / top).rglob("*.py")]
    assert len(files) > 100
    assert [file.name for file in files if asking.search(file.read_text(encoding="utf-8"))] == []
