"""The audit's false alarms, power and coverage, by seeded simulation: `audit.py [RUNS]`."""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from outfold.analysis.audit.run import audit
from outfold.core.problem import Target

BINARY = Target("y", "binary", (0, 1), 1)
TARGETS = {
    "binary": BINARY,
    "rare class": BINARY,
    "three classes": Target("y", "multiclass", (0, 1, 2)),
    "skewed values": Target("y", "regression"),
    "counts": Target("y", "poisson", non_negative=True, exposure="years"),
}


def simulate(kind, seed, rows=2000, size=1, weighted=False, gap=0.0):
    """Rows come in clusters of `size`. The truth lies `gap` above the model's margin in group b."""
    random, units = np.random.default_rng(seed), np.arange(rows) // size
    shared = size > 1

    def normal():
        return (random.normal(size=rows) + shared * random.normal(size=rows)[units]) / (
            1 + shared
        ) ** 0.5

    group = random.choice(list("abcd"), rows, p=[0.6, 0.25, 0.12, 0.03])[units]
    columns = {"group": pd.Series(group), "age": pd.Series(random.uniform(18, 80, rows)[units])}
    weights = random.lognormal(0, 0.8, rows) if weighted else np.ones(rows)
    margin = normal() - 3 * (kind == "rare class")
    truth = margin + gap * (group == "b") + 0.7 * normal()
    if kind == "three classes":
        odds = np.exp(np.outer(margin, [0, 1, -1]))
        predictions = odds / odds.sum(axis=1, keepdims=True)
        y = (np.outer(truth, [0, 1, -1]) + random.gumbel(size=(rows, 3))).argmax(axis=1)
    elif kind == "skewed values":
        predictions, y = np.exp(margin / 2 + 0.2)[:, None], np.exp(truth / 2 + normal() / 2)
    elif kind == "counts":
        years = random.uniform(0.1, 1, rows)
        predictions, weights = np.exp(margin / 2 - 1)[:, None], weights * years
        y = random.poisson(years * np.exp(truth / 2 - 1)) / years
    else:
        predictions, y = expit(np.outer(margin, [-1, 1])), random.random(rows) < expit(truth)
    decided = predictions.argmax(axis=1)
    return audit(columns, TARGETS[kind], y.astype(float), predictions, decided, weights, units)


def measure(kind, runs, **design):
    null = [simulate(kind, seed, **design) for seed in range(runs)]
    shifted = [simulate(kind, seed, gap=1.0, **design) for seed in range(runs // 4)]
    keys, tables = (
        ["measure", "class"],
        pd.concat(each.table for each in null).fillna({"class": ""}),
    )
    large = simulate(kind, runs, **design | {"rows": 300_000}).table.fillna({"class": ""})
    truth = large[large["group"] == "a"].set_index(keys)["value"].rename("truth")
    tables = tables.join(truth, on=keys)
    return {
        "false alarms": np.mean([any(f.raised for f in each.findings) for each in null]),
        "power": np.mean([each.findings[0].raised for each in shifted]),
        "coverage": tables["truth"].between(tables["low"], tables["high"]).mean(),
    }


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    designs = {"plain": {}, "clusters of 10, weighted": {"size": 10, "weighted": True}}
    results = {(k, n): measure(k, runs, **d) for k in TARGETS for n, d in designs.items()}
    print(pd.DataFrame(results).T.round(3))
