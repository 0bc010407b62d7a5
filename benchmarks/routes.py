"""Claimed and true loss, and the coverage of 90% intervals, for each case that a model routes.

python benchmarks/routes.py --field FOLDER [CASE ...]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from folds import load
from tables import BY_NAME, field_tables

import outfold
from outfold.data.reading import read_table


def split(frame: pd.DataFrame, entity: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test rows are a fifth of the entities, and a fifth of the others' rows."""
    random = np.random.default_rng(0)
    levels = random.permutation(frame[entity].unique())
    tested = frame[entity].isin(levels[: len(levels) // 5]) | (random.random(len(frame)) < 0.2)
    return frame[~tested], frame[tested]


def case(name: str, field: Path | None) -> tuple[pd.DataFrame, pd.DataFrame, str, dict]:
    if name == "txhousing":
        frame = load("ggplot2", name)[["city", "year", "month", "date", "sales"]].dropna()
        last_year = frame.date > frame.date.max() - 0.99
        return frame[~last_year], frame[last_year], "sales", {"time": "date", "group": "city"}
    if name == "wagepan":
        return *split(load("wooldridge", name), "nr"), "lwage", {}
    name, _, entity = name.partition(":")
    table = (BY_NAME | field_tables(field))[name]
    train, test = map(pd.read_csv, table.files())
    if entity:
        train, test = split(pd.concat([train, test], ignore_index=True), entity)
    return train, test, table.target, {}


def measure(name: str, field: Path | None) -> None:
    train, test, target, flags = case(name, field)
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        result = outfold.train(train, target, out=out, **flags)
        seconds, model = time.perf_counter() - started, outfold.load(result.model_path)
    predicted = model.predict(test.drop(columns=target), interval=0.9)
    errors = (predicted.prediction - test[target]).to_numpy()
    covered = test[target].between(predicted.low, predicted.high).to_numpy()
    print(
        f"{name}: {result['split']['kind']} folds, {seconds:.0f} s, RMSE "
        f"{np.mean(errors**2) ** 0.5:.5g}, baseline {result['score']['baseline']:.5g}"
    )
    for part, rows in model.predictor.route(
        read_table(test, schema=model.input_schema).frame
    ).items():
        score = model.predictor.parts[part].score
        print(
            f"  {part}: {len(rows):,} rows, claimed {score.value:.4g} ({score.low:.4g} to "
            f"{score.high:.4g}), true {np.mean(errors[rows] ** 2) ** 0.5:.4g}, "
            f"{covered[rows].mean():.0%} covered",
            flush=True,
        )


CASES = ["Computers", "flights", "txhousing", "wagepan", "bike_sharing", "parkinsons"]
CASES += ["parkinsons:subject#", "employee_salaries", "employee_salaries:division"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="TABLE, or TABLE:ENTITY to resplit")
    parser.add_argument("--field", type=Path, help="the field tables' folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for each in arguments.cases:
        measure(each, arguments.field)
