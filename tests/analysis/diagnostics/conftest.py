import numpy as np
import pandas as pd
import pytest

from outfold.analysis.diagnostics.cross_fit import cross_fit
from outfold.analysis.diagnostics.run import diagnose
from outfold.core.problem import Problem, Target
from outfold.core.settings.analysis import InferenceSettings
from outfold.core.settings.learn import FoldSettings
from outfold.learn.resampling.plan import make_folds
from outfold.report.chapters.diagnostics import diagnostics_chapters


class Study:
    """A diagnosis of plain arrays, with its findings by code. Integer targets are classes."""

    def __init__(self, X, y, predict=False, thorough=True, folds=None, **settings):
        self.problem = problem = self.problem_of(X, y)
        folds = make_folds(problem, folds or FoldSettings())
        held_out = cross_fit(problem, folds, 0) if predict else None
        self.diagnosis = diagnose(problem, folds, InferenceSettings(**settings), held_out, thorough)
        self.chapters = diagnostics_chapters(self.diagnosis)
        self.findings = {f.code: f for chapter in self.chapters for f in chapter.findings}
        self.tables = {k: v for chapter in self.chapters for k, v in chapter.tables.items()}

    def __getitem__(self, code):
        return self.findings[code]

    @staticmethod
    def problem_of(X, y):
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        if y.dtype.kind == "f":
            return Problem.of(frame, y, Target("y", "regression"))
        classes = tuple(f"class {code}" for code in range(int(y.max()) + 1))
        kind = ("binary", classes, 1) if len(classes) == 2 else ("multiclass", classes)
        return Problem.of(frame, y.astype(int), Target("y", *kind))


@pytest.fixture
def study():
    return Study


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def line(random):
    """Three normal features and a target that is linear in the first two."""
    X = random.normal(size=(600, 3))
    return X, 2 * X[:, 0] - X[:, 1] + random.normal(size=600)
