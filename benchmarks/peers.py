"""Fit one peer on one table and print its figures as JSON. Runs in the peers' own environment."""

import argparse
import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tables import BY_NAME, Table, field_tables

TIME_LIMIT = 120

# On two cores, stacking and Ray's workers use up time that would go to further models.
LEAN = {
    "dynamic_stacking": False,
    "num_stack_levels": 0,
    "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
}


def with_dates(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """The time column as dates, with their hour, which AutoGluon does not derive by itself."""
    if table.time is None or pd.api.types.is_numeric_dtype(rows[table.time]):
        return rows
    dates = pd.to_datetime(rows[table.time])
    return rows.assign(**{table.time: dates, f"{table.time}_hour": dates.dt.hour})


def autogluon(
    table: Table, train: pd.DataFrame, folder: str, limit: float, presets="best_quality", **options
):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        label=table.target,
        problem_type="regression" if table.regression else None,
        eval_metric="root_mean_squared_error" if table.regression else "log_loss",
        path=folder,
        verbosity=0,
    )
    if table.time or table.group:
        options["validation_structure"] = {"time_on": table.time, "group_on": table.group}
    started = time.perf_counter()
    predictor.fit(with_dates(table, train), presets=presets, time_limit=limit, **options)
    seconds = time.perf_counter() - started
    # A model that fails is skipped in silence, which would leave a weaker peer.
    print(f"Trained: {', '.join(predictor.model_names())}", file=sys.stderr)
    for failure in predictor.model_failures().itertuples():
        print(f"Failed: {failure.model}: {failure.exc_type} {failure.exc_str}", file=sys.stderr)
    predictor.persist()
    predict = predictor.predict if table.regression else predictor.predict_proba
    return seconds, lambda rows: predict(with_dates(table, rows))


def stock_autogluon(table: Table, train: pd.DataFrame, folder: str, limit: float):
    # Ray stays on 127.0.0.1 and reports nothing. Without this file it asks for cloud metadata.
    Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ.update(
        HOME=folder, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
    )
    return autogluon(table, train, f"{folder}/models", limit)


def forest(table: Table, train: pd.DataFrame, folder: str, limit: float):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    started = time.perf_counter()
    dummies = pd.get_dummies(train.drop(columns=table.target))
    kind = RandomForestRegressor if table.regression else RandomForestClassifier
    model = kind(300, n_jobs=-1, random_state=0).fit(dummies, train[table.target])

    def predict(rows: pd.DataFrame):
        rows = pd.get_dummies(rows).reindex(columns=dummies.columns, fill_value=0)
        if table.regression:
            return model.predict(rows)
        return pd.DataFrame(model.predict_proba(rows), columns=model.classes_)

    return time.perf_counter() - started, predict


PEERS = {
    "autogluon": partial(autogluon, **LEAN),
    "autogluon-v150": partial(autogluon, presets="best_v150", **LEAN),
    "autogluon-stock": stock_autogluon,
    "forest": forest,
}


def prediction_seconds(predict, rows: pd.DataFrame) -> dict[str, float]:
    """The median time for one row, and the time for 100,000, with the model already in memory."""

    def timed(batch: pd.DataFrame) -> float:
        started = time.perf_counter()
        predict(batch)
        return time.perf_counter() - started

    return {
        "one_row": float(np.median([timed(rows.iloc[[row]]) for row in range(9)])),
        "many_rows": timed(rows.sample(100_000, replace=True, random_state=0, ignore_index=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("table")
    parser.add_argument("--field", type=Path, help="the folder of the field tables")
    parser.add_argument("--limit", type=float, default=TIME_LIMIT, help="AutoGluon's seconds")
    parser.add_argument("--time-prediction", action="store_true")
    arguments = parser.parse_args()
    peer, name = arguments.peer, arguments.table
    table = (BY_NAME | field_tables(arguments.field))[name]
    train, test = (pd.read_csv(path) for path in table.files())
    rows = test.drop(columns=table.target)
    with tempfile.TemporaryDirectory() as folder:
        cpu = time.process_time()
        seconds, predict = PEERS[peer](table, train, folder, arguments.limit)
        figures = {"tool": peer, "table": name, "seconds": seconds}
        figures["cpu_seconds"] = time.process_time() - cpu
        figures["loss"] = table.loss(test[table.target], predict(rows))
        if arguments.time_prediction:
            figures |= prediction_seconds(predict, rows)
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
