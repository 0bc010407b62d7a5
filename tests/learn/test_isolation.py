"""Nothing fitted for a fold may depend on the rows that the fold holds out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import mixed_problem

from outfold.analysis.diagnostics.outlier_weights import outlier_weights
from outfold.core import storage
from outfold.core.settings.learn import SearchSettings
from outfold.learn.models.portfolio import TableShape
from outfold.learn.search.context import SearchContext
from outfold.learn.search.fitting import FoldJob, fit_fold
from outfold.learn.search.planning import plan

TRAIN, TEST = np.arange(120), np.arange(120, 160)


def rich_problem(task, seed):
    problem, random = mixed_problem(task, 160, seed), np.random.default_rng(seed)
    features = problem.features.assign(
        shop=[f"{seed}-{n}" for n in random.integers(30, size=160)],
        when=pd.Timestamp("2020") + pd.to_timedelta(random.integers(900, size=160), "D"),
        note=[" ".join(random.choice(["red", "tall", "fast", "old"], 3)) for _ in range(160)],
    )
    return replace(
        problem, features=features, y=problem.y if problem.target.classes else np.exp(problem.y / 3)
    )


def spliced(first, second, rows):
    taken = np.isin(np.arange(160), rows)
    features = first.features.astype({"colour": str}).mask(
        pd.Series(taken), second.features.astype({"colour": str}), axis=0
    )
    features = features.astype({"colour": "category", "shop": "category"})
    return replace(first, features=features, y=np.where(taken, second.y, first.y))


def fitted_bytes(problem, candidates, path):
    context = SearchContext(
        problem, ((TRAIN, TEST),), 0, problem.target.type.loss, outlier_weights("downweight", 0)
    )
    for candidate in candidates:
        storage.dump(vars(fit_fold(context, FoldJob(candidate, 0, 3, keep_models=True)).fit), path)
        yield path.read_bytes()


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_changing_held_out_rows_changes_nothing_fitted(task, tmp_path):
    first, second = rich_problem(task, 0), rich_problem(task, 1)
    original = spliced(first, second, [])
    candidates = plan(TableShape.of(original), SearchSettings())
    assert {candidate.imputer for candidate in candidates} == {"simple", "chained", "neighbours"}
    assert any(candidate.selector for candidate in candidates)

    stored = list(fitted_bytes(original, candidates, tmp_path / "fit"))
    assert list(fitted_bytes(spliced(first, second, TEST), candidates, tmp_path / "fit")) == stored
    moved = fitted_bytes(spliced(first, second, TRAIN[:5]), candidates, tmp_path / "fit")
    assert all(now != before for now, before in zip(moved, stored, strict=True))
