"""Seeded problems that tempt a model to break its monotone constraints."""

import numpy as np
import pandas as pd

from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

SIGNS = {"income": 1, "lat": -1, "visits": 1, "since": -1, "member": 1}
CONSTRAINTS = {
    "increasing": tuple(name for name in SIGNS if SIGNS[name] > 0),
    "decreasing": tuple(name for name in SIGNS if SIGNS[name] < 0),
}
TARGETS = {
    "regression": Target("y", "regression"),
    "skewed": Target("y", "regression", non_negative=True),
    "second positive": Target("y", "binary", ("no", "yes"), 1),
    "first positive": Target("y", "binary", ("no", "yes"), 0),
    "poisson": Target("y", "poisson", non_negative=True),
    "tweedie": Target("y", "tweedie", non_negative=True),
    "quantile": Target("y", "quantile"),
    "count quantile": Target("y", "quantile", non_negative=True),
}


def tempting(kind, seed, rows=500):
    """Each constrained column has an effect that is not monotone, also through what it derives."""
    random = np.random.default_rng(seed)
    shop, (lat, lon) = random.integers(20, size=rows), random.uniform(size=(2, rows))
    log_income, days = shop / 10 + random.normal(size=rows), random.integers(900, size=rows)
    visits, member = random.integers(6, size=rows), random.integers(2, size=rows)
    frame = pd.DataFrame(
        {
            "income": np.exp(log_income),
            "twin": log_income + random.normal(0, 0.3, rows),
            "lat": 50 + lat,
            "lon": 8 + lon,
            "visits": visits * 1.0,
            "since": np.datetime64("2020-01-01", "us") + days * np.timedelta64(1, "D"),
            "member": pd.Categorical.from_codes(member, ["no", "yes"]),
            "shop": pd.Categorical(shop.astype(str)),
        }
    )
    signal = np.sin(2 * log_income) + log_income / 2 - frame["twin"].to_numpy() / 3
    signal += 2 * np.sin(9 * lat) * np.sin(9 * lon) + ((visits + shop) % 2) + (days % 7 < 2)
    signal += member * (lon - 0.5) * 2 - lat + visits / 5 - days / 900
    noisy = signal + random.normal(0, 0.2 + np.abs(np.sin(2 * log_income)) / 2)
    for name in ("income", "twin", "since", "member"):
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    counts = random.poisson(np.exp(signal / 2)) * 1.0
    y = {
        "skewed": np.exp(noisy / 2),
        "second positive": (noisy > 1) * 1,
        "first positive": (noisy < 1) * 1,
        "poisson": counts,
        "tweedie": counts * random.gamma(2, size=rows),
        "count quantile": counts,
    }
    return Problem.of(frame, y.get(kind, noisy), TARGETS[kind])


def fit(problem, **settings):
    folds = make_folds(problem, FoldSettings(folds=3))
    return train_model(problem, folds, SearchSettings(**settings))
