"""Tables whose truth is known, and models of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.models.probe_model import fit_probe_model
from outfold.learn.resampling.plan import make_folds
from outfold.learn.trained import TrainingResult
from outfold.learn.training import train_model

NUMBER = Target("y", "regression")
YES_NO = Target("y", "binary", ("no", "yes"), 1)


@dataclass(frozen=True)
class Formula:
    """A predictor whose effects can be worked out by hand."""

    function: Callable
    columns: tuple

    def predict(self, features):
        return np.asarray(self.function(features), float).reshape(len(features), -1)

    def decide(self, predictions):
        return predictions.argmax(axis=1)


def uniform(rows, columns, seed=0):
    values = np.random.default_rng(seed).random((rows, columns))
    return pd.DataFrame(values, columns=[f"x{number + 1}" for number in range(columns)])


def friedman(f):
    return 10 * np.sin(np.pi * f.x1 * f.x2) + 20 * (f.x3 - 0.5) ** 2 + 10 * f.x4 + 5 * f.x5


def noisy(values, size=1.0, seed=1):
    return np.asarray(values + size * np.random.default_rng(seed).normal(size=len(values)))


def known(features, function, y=None, target=NUMBER):
    """As if training had found exactly this function."""
    model = Formula(function, tuple(features.columns))
    predictions = model.predict(features)
    problem = Problem.of(features, noisy(predictions[:, 0]) if y is None else y, target)
    folds, rows = make_folds(problem), np.arange(len(problem))
    metric = target.metric()
    return TrainingResult(problem, folds, metric, model, rows, predictions, ((model, rows),), None)


def with_units(trained, units):
    return replace(trained, folds=replace(trained.folds, units=units))


def fitted(features, y, target=NUMBER):
    problem = Problem.of(features, np.asarray(y), target)
    return train_model(problem, make_folds(problem), SearchSettings(models=("linear",)))


def boosted(features, y, target=NUMBER):
    """One small booster in place of the engine's search, which costs far more."""
    problem = Problem.of(features, np.asarray(y), target)
    folds, columns = make_folds(problem), tuple(features.columns)
    fold_models = tuple(
        (Formula(fit_probe_model(problem.take(train)).predict, columns), test)
        for train, test in folds.splits
    )
    held_out = np.empty((len(problem), target.outputs))
    for model, test in fold_models:
        held_out[test] = model.predict(features.take(test))
    whole = known(features, fit_probe_model(problem).predict, problem.y, target)
    return replace(whole, held_out=held_out, fold_models=fold_models)


def mixed(rows, seed=0):
    """A column of each kind, with gaps."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(size=rows),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], rows)),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "note": pd.array([f"call person{row} about it" for row in range(rows)], "string"),
            "owner": pd.Categorical([f"owner{row // 2}" for row in range(rows)]),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05)


def mixed_signal(frame):
    days = (frame["when"] - pd.Timestamp("2024-01-01")).dt.days.fillna(0)
    return (frame["size"].fillna(1) + 2 * (frame["colour"] == "red") + days / 200).to_numpy()
