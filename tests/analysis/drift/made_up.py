"""Seeded tables and a cheap model for the drift tests."""

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import build_reference
from outfold.analysis.explanation.permutation_importance import permutation_importance
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

NUMBER = Target("y", "regression")
CLASS = Target("y", "binary", ("no", "yes"), 1)


def table(rows, seed, columns=5):
    """Normal columns, of which x0 and x1 are correlated, and a category."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(rows, columns))
    values[:, 1] = 0.6 * values[:, 0] + 0.8 * values[:, 1]
    frame = pd.DataFrame(values, columns=[f"x{at}" for at in range(columns)])
    return frame.assign(kind=pd.Categorical(generator.choice(list("abc"), rows)))


def series(rows, seed, memory=0.95, columns=4):
    from scipy.signal import lfilter

    noise = np.random.default_rng(seed).normal(size=(rows + 200, columns))
    values = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[200:]
    return pd.DataFrame(values, columns=[f"x{at}" for at in range(columns)])


def panel(people, seed, rows=20):
    """Shuffled rows of people who are numbered from 1000 times the seed."""
    generator = np.random.default_rng(seed)
    person = generator.permutation(np.repeat(np.arange(people), rows))
    values = generator.normal(size=(people, 4))[person] + 0.5 * generator.normal(
        size=(len(person), 4)
    )
    frame = pd.DataFrame(values, columns=[f"x{at}" for at in range(4)])
    return frame.assign(person=1000.0 * seed + person)


def amounts(frame, seed):
    """The mean follows x0 and x1. The noise follows x2, and x3 and x4 mean nothing."""
    noise = np.random.default_rng(seed + 1).normal(size=len(frame)) * np.exp(0.3 * frame["x2"])
    return (2 * frame["x0"] - frame["x1"] + noise).to_numpy()


def answers(frame, seed):
    noise = np.random.default_rng(seed + 1).logistic(size=len(frame))
    return (2 * frame["x0"] - 1.5 + noise > 0).to_numpy().astype(int)


def fit(frame, y, target, metric=None, **folds):
    problem = Problem.of(frame, y, target)
    if "group" in folds:
        problem = problem.without({folds["group"]: "group"})
    settings = SearchSettings(models=("linear",), metric=metric)
    return train_model(problem, make_folds(problem, FoldSettings(**folds)), settings)


def reference_of(trained):
    groups = [(name,) for name in trained.problem.features]
    found = permutation_importance(trained, groups, 10_000, 0)
    return build_reference(trained, {each.columns[0]: each.value for each in found})
