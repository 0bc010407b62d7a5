"""Small seeded problems with a known truth."""

import numpy as np
import pandas as pd

from outfold.core.problem import Problem, Target

TARGETS = {
    "regression": Target("y", "regression"),
    "binary": Target("y", "binary", ("no", "yes"), 1),
    "multiclass": Target("y", "multiclass", ("a", "b", "c")),
}


def mixed_problem(task, rows=200, seed=0, noise=0.5):
    """Numbers with gaps and a category, of which `a`, `b` and `colour` matter."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    frame["colour"] = pd.Categorical(random.choice(["red", "green", "blue"], rows))
    latent = 2 * frame["a"] - frame["b"] + (frame["colour"] == "red")
    latent = latent.to_numpy() + random.normal(0, noise, rows)
    frame.loc[random.random(rows) < 0.15, "c"] = np.nan
    y = {
        "regression": latent,
        "binary": (latent > 1) * 1,
        "multiclass": np.digitize(latent, [-1, 1]),
    }
    return Problem.of(frame, y[task], TARGETS[task])


def numeric_problem(x, y, task):
    return Problem.of(pd.DataFrame(x).add_prefix("x"), y, TARGETS[task])


def upper_pinball(y, predictions, weights):
    errors = y - predictions[:, 0]
    return np.average(np.maximum(0.8 * errors, -0.2 * errors), weights=weights)
