"""Whatever the table, the stages before the search give findings and never a crash."""

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.assessment.choose_folds import plan_folds
from outfold.analysis.assessment.learning_curve import learning_curve
from outfold.analysis.leakage.detection import detect_leakage
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import FoldSettings


def awkward(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([10, 21, 60, 150])
    classes = rng.choice([0, 0, 2, 12])
    y = np.minimum(rng.geometric(0.3, rows), classes) - 1 if classes else rng.exponential(size=rows)
    at = np.arange(rows)
    columns = {
        "id": at // 2 * 1.0,
        "patient": pd.Categorical((at % 9).astype(str)),
        "date": np.datetime64("2020-01-01", "s") + at // 7 * 86_400,
        "year": 2000.0 + (at > 2) + (at > 4),
        "month": at % 12 + 1.0,
        "time": np.full(rows, np.nan),
        "period": pd.Categorical([f"{2000 + n // 4}-Q{n % 4 + 1}" for n in at]),
        "same": np.ones(rows),
        "copy": y * 1.0,
        "near": y + rng.normal(size=rows) / 50,
        "note": pd.array([f"about thing {n % 5} and {n}" for n in at], dtype="string"),
    }
    frame = pd.DataFrame(columns).sample(rng.integers(1, 5), axis=1, random_state=seed)
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.05, 0.6]))
    task = {0: "regression", 2: "binary", 12: "multiclass"}[classes]
    target = Target("y", task, tuple(range(classes)), 1 if classes == 2 else None)
    return Problem.of(frame, y, target)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_every_stage_reports(seed):
    problem = awkward(seed)
    before = problem.features.copy()
    plan = plan_folds(problem, FoldSettings())
    leaks = detect_leakage(plan.problem, plan.folds)
    curve = learning_curve(leaks.problem, plan.folds)
    findings = [*plan.findings, *leaks.findings, curve.finding]
    assert {"dependent_rows", "leak", "more_rows"} <= {found.code for found in findings}
    assert not any(" nan" in found.message for found in findings)
    assert leaks.problem.features.shape[1] >= 1 and plan.folds.splits
    pd.testing.assert_frame_equal(problem.features, before)
