"""Small seeded problems with a known truth."""

import numpy as np
import pandas as pd

from outfold.core.problem import Problem, Target
from outfold.core.settings.data import ReadSettings, TargetSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem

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


RANKS = ["Junior", "Senior", "Deputy", "Chief", "Trainee"]


def problem_needing(kind, seed, rows=3000):
    """Every kind of column, and a target that only one kind of generated feature follows well."""
    truth, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    shop, item, rank = (random.integers(levels, size=rows) for levels in (20, 20, len(RANKS)))
    branch, (north, east) = random.integers(150, size=rows), random.uniform(size=(2, rows))
    deviation = random.normal(size=rows)
    # Then the shops alone have enough levels to be crossed with the branches.
    item = item % 10 if kind == "random_effects" else item
    frame = pd.DataFrame(
        {
            "shop": pd.Categorical(shop.astype(str)),
            "item": pd.Categorical(item.astype(str)),
            "title": pd.Categorical([f"{RANKS[r]} clerk {random.integers(400)}" for r in rank]),
            "branch": pd.Categorical(branch.astype(str)),
            "price": 5 * truth.normal(size=150)[branch] + deviation,
            "homeLat": 50 + north,
            "homeLng": 8 + east,
        }
    )
    signal = {
        "crosses": truth.normal(size=(20, 20))[shop, item],
        "labels": np.array([-1, 1, 0.5, 2, -2])[rank],
        "coordinates": 2 * np.sin(20 * north) * np.sin(20 * east),
        "group_means": deviation,
        "random_effects": 2 * np.sin(branch) * np.cos(2 * shop),
        "none": np.zeros(rows),
    }[kind]
    return Problem.of(frame, signal + random.normal(0, 0.5, rows), TARGETS["regression"])


def policies(rows=3000, seed=0):
    """Overdispersed claims and their cost, at a known `rate` for each year of `exposure`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.normal(size=rows), "noise": random.normal(size=rows)})
    frame["area"] = random.choice(["town", "country", "city"], rows, p=[0.5, 0.3, 0.2])
    frame["exposure"] = random.uniform(0.1, 2, rows)
    rate = np.exp(-1 + 0.6 * frame["age"] + 0.5 * (frame["area"] == "city"))
    frame["claims"] = random.poisson(rate * frame["exposure"] * random.gamma(2, 0.5, rows))
    frame["cost"] = random.gamma(frame["claims"], 500)
    frame["spending"] = random.gamma(2, 50 * rate * frame["exposure"])
    return frame, rate.to_numpy()


def policy_problem(target, rows=3000, seed=0, **settings):
    frame = policies(rows, seed)[0][["age", "noise", "area", "exposure", target]]
    settings = TargetSettings(target=target, **{"exposure": "exposure"} | settings)
    return build_problem(read_table(frame, ReadSettings()), settings)
