"""Small seeded tables whose structure is known."""

import numpy as np
import pandas as pd

from outfold.core.problem import Problem, Target


def problem_of(frame, classes=False):
    """The column `y` is the target. Text becomes categories, and numbers floats."""
    features = frame.drop(columns="y")
    kinds = {name: column.dtype.kind for name, column in features.items()}
    types = {n: float if k in "fiub" else "category" for n, k in kinds.items() if k != "M"}
    features = features.astype(types)
    if not classes:
        return Problem.of(features, frame["y"].to_numpy(float), Target("y", "regression"))
    y, labels = pd.factorize(frame["y"], sort=True)
    task, positive = ("binary", 1) if len(labels) == 2 else ("multiclass", None)
    return Problem.of(features, y, Target("y", task, tuple(labels.tolist()), positive))


def plain(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame.a + frame.b / 2 + rng.normal(size=rows))


def panel(people=80, visits=6, effect=2.0, seed=0):
    """People with a level of their own, under arbitrary numbers, in shuffled order."""
    rng = np.random.default_rng(seed)
    frame = plain(people * visits, seed + 1)
    frame["v"] = np.repeat(rng.choice(50_000, people, replace=False), visits)
    frame["y"] += np.repeat(effect * rng.normal(size=people), visits)
    frame["year"] = np.tile(2010 + np.arange(visits), people)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def series(rows=480, wander=0.5, seed=0):
    """A daily target whose level wanders."""
    frame = plain(rows, seed + 1)
    frame["y"] += np.cumsum(wander * np.random.default_rng(seed).normal(size=rows))
    return frame.assign(when=pd.date_range("2020-01-01", periods=rows))


def finding(result, code):
    return next(found for found in result.findings if found.code == code)
