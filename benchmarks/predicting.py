"""The time to predict one row and many, for each kind of model and output.

python benchmarks/predicting.py FOLDER [CASE...]     the models are trained once, into FOLDER
"""

import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import outfold

TRAINING_ROWS, LONG, LONG_WITH_REASONS, REPEATS = 3000, 100_000, 500, 30


def tables(rows, seed):
    """Customers with a note each, and about ten purchases for each of them."""
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=(rows, 8)).round(3), random.integers(30, size=rows)
    words = random.zipf(1.3, size=(rows, 20)) % 5000
    spending = random.normal(size=rows)
    buyer = random.integers(rows, size=10 * rows)
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.sin(shop) + (words == 9).sum(axis=1) + spending
    customers = (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            customer=[f"C{at}" for at in range(rows)],
            shop=[f"shop {each}" for each in shop],
            note=[" ".join(f"word{each}" for each in row) for row in words.tolist()],
            y=y + (0.3 + np.abs(x[:, 3])) * random.normal(size=rows),
        )
    )
    purchases = pd.DataFrame(
        {
            "customer": customers["customer"].array.take(buyer),
            "amount": (spending[buyer] + random.normal(size=len(buyer))).round(2),
            "kind": random.choice(["food", "fuel", "books"], len(buyer)),
        }
    )
    return customers, purchases


# For each case: its model, and the settings of `predict`.
CASES = {
    "plain": ("plain", {}),
    "interval": ("plain", {"interval": 0.9}),
    "reasons": ("plain", {"reasons": 3}),
    "quantiles": ("quantiles", {}),
    "text": ("text", {}),
    "related": ("related", {}),
}


def trained(folder, kind):
    if not (folder / kind).exists():
        customers, purchases = tables(TRAINING_ROWS, 0)
        settings = {
            "quantiles": {"quantiles": (0.1, 0.5, 0.9)},
            "related": {"related": {"purchases": {"data": purchases, "left_on": "customer"}}},
        }.get(kind, {})
        rows = customers if kind == "text" else customers.drop(columns="note")
        outfold.train(rows, "y", models="linear,boosting", out=folder / kind, **settings)
    return outfold.load(folder / kind)


def seconds(model, rows, settings, repeats=1):
    """The median on the clock, and of CPU."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter(), time.process_time()
        model.predict(rows, **settings)
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    return [statistics.median(each) for each in zip(*times, strict=True)]


def arguments(case, customers, purchases, rows):
    kind, settings = CASES[case]
    if kind == "related":
        own = purchases[purchases["customer"].isin(customers["customer"][:rows])]
        settings = {"related": {"purchases": own}}
    return customers[:rows].drop(columns=["y"] + ["note"] * (kind != "text")), settings


def main(folder, *cases):
    warnings.simplefilter("ignore")
    later = tables(LONG, 1)
    for case in cases or CASES:
        model = trained(Path(folder), CASES[case][0])
        count = LONG_WITH_REASONS if case == "reasons" else LONG
        one = seconds(model, *arguments(case, *later, 1), REPEATS)
        rows, settings = arguments(case, *later, count)
        alone, many = seconds(model, rows, settings | {"cores": 1}), seconds(model, rows, settings)
        print(
            f"{case:10} one row {1000 * one[0]:5.1f} ms ({1000 * one[1]:5.1f} of CPU); {count:7,} "
            f"rows {many[0]:5.2f} s ({many[1]:5.2f} of CPU), on one core {alone[0]:5.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
