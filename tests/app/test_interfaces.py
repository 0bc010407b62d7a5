"""Generated rows get the same predictions through every interface and format, or are refused."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from generated import FORMATS, PORTABLE, generated, saved

import outfold
from outfold.adapters.tracking.pyfunc import write_flavor
from outfold.core.errors import InputError
from outfold.core.settings.serving import PredictSettings
from outfold.data.reading import read_batches, read_table
from outfold.serving.folder import write_model
from outfold.serving.model import Model
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import training_ranges

NAMES = list(PORTABLE)
# The one excuse for a refusal: a short file may not show its date order or its decimal mark.
DOUBT = r"--date-order|--decimal"
SLASHED = {"us.csv": "mdy", "uk.csv": "dmy", "fr.csv": "dmy"}


def examples(seed):
    """Every column and level matters, so that a misread cell moves its prediction."""
    random = np.random.default_rng(seed)
    frame = generated(random, 240, NAMES)
    numbers = pd.get_dummies(frame.assign(day=(frame.day - frame.day.min()).dt.days), dtype=float)
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return frame, numbers @ random.uniform(1, 3, numbers.shape[1]) + random.normal(size=240) / 9


def fitted(features, y):
    return outfold.Regressor(models=("linear",), folds=2, cores=1).fit(features, y)


def stored(source, y, folder):
    """A model of a table in any format, without the start-up of a flow."""
    table = read_table(source)
    assert list(table.frame) == NAMES
    estimator = fitted(table.frame, y)
    predictor = TargetModel(estimator.ensemble_, estimator.score_, training_ranges(table.frame))
    model = Model(table.schema, predictor)
    write_model(model, table.frame, folder)
    write_flavor(folder, None, "generated", None)
    return folder


@pytest.fixture(scope="module")
def estimator():
    return fitted(*examples(0))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return stored(*examples(0), tmp_path_factory.mktemp("generated") / "model")


@pytest.fixture(scope="module")
def post(folder):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = f"models serve --env-manager local --host 127.0.0.1 --port {port} -m".split()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = psutil.Popen(
        [sys.executable, "-m", "mlflow", *words, folder],
        env=os.environ | {"PATH": path},
        cwd=folder.parent,
        stdout=subprocess.DEVNULL,
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(payload):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        kind = "text/csv" if body is payload else "application/json"
        url = f"http://127.0.0.1:{port}/invocations"
        try:
            with direct.open(urllib.request.Request(url, body, {"Content-Type": kind})) as answer:
                return pd.DataFrame(json.load(answer)["predictions"])
        except urllib.error.HTTPError as error:
            assert error.code == 400
            raise InputError(error.read().decode()) from None

    try:
        deadline = time.monotonic() + 180
        while True:
            assert server.poll() is None and time.monotonic() < deadline
            with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/ping"):
                break
            time.sleep(0.2)
        yield send
    finally:
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def agrees(predict, expected, may_refuse=False):
    try:
        found = predict()
    except InputError as error:
        assert may_refuse and re.search(DOUBT, str(error)), error
    else:
        assert found.prediction.to_numpy() == pytest.approx(expected, abs=1e-7)


def later(seed):
    random = np.random.default_rng([1, seed])
    rows = generated(random, [60, 1, 3][seed % 3], NAMES)
    return rows, random


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_order_and_block_size_gives_the_estimators_predictions(
    estimator, folder, cli, tmp_path, name, seed
):
    rows, random = later(seed)
    order = random.permutation(len(rows))
    expected, short = estimator.predict(rows)[order], len(rows) < 10
    path = saved(rows.iloc[order, random.permutation(len(NAMES))], tmp_path, name)
    model = outfold.load(folder)

    def by_command():
        outcome = cli("predict", folder, path, "--out", tmp_path / "p.parquet")
        if outcome.code == 2:
            raise InputError(outcome.err)
        return pd.read_parquet(tmp_path / "p.parquet")

    def in_blocks():
        settings = PredictSettings()
        blocks = read_batches(path, schema=model.schema, rows=2 if short else 17, aligned=True)
        return pd.concat(map(model.scorer(settings).score, blocks))

    agrees(lambda: model.predict(rows.iloc[order]), expected)
    for predict in (lambda: model.predict(path), by_command, in_blocks):
        agrees(predict, expected, short)


@pytest.mark.parametrize("name", FORMATS)
def test_the_format_of_the_training_file_changes_nothing(estimator, tmp_path, name):
    frame, y = examples(0)
    model = outfold.load(stored(saved(frame, tmp_path, name), y, tmp_path / "model"))
    for seed, other in enumerate(FORMATS):
        rows = later(seed)[0]
        path = saved(rows, tmp_path, other)
        # 01/02/2024 alone is read in the order of a training file that wrote its dates alike.
        short = len(rows) < 10
        told = {"date_order": SLASHED[other]} if short and {name, other} <= set(SLASHED) else {}
        agrees(partial(model.predict, path, **told), estimator.predict(rows), short)


@pytest.mark.parametrize("seed", range(6))
def test_a_served_model_gives_the_estimators_predictions(estimator, post, tmp_path, seed):
    rows = later(seed)[0]
    expected = estimator.predict(rows)
    for name in ("iso.csv", "us.csv", "uk.csv", "fr.csv"):
        payload = saved(rows, tmp_path, name).read_bytes()
        agrees(partial(post, payload), expected, len(rows) < 10)
    records = json.loads(rows.to_json(orient="records", date_format="iso"))
    columns = {name: [record[name] for record in records] for name in NAMES}
    split = {"columns": NAMES, "data": [list(record.values()) for record in records]}
    forms = [("dataframe_records", records), ("dataframe_split", split), ("instances", records)]
    forms += [("inputs", records), ("inputs", columns)] + [("inputs", records[0])] * (len(rows) < 2)
    for key, data in forms:
        agrees(partial(post, {key: data}), expected)


def test_a_served_model_passes_ids_through_and_refuses_as_predict_does(post):
    records = json.loads(later(2)[0].to_json(orient="records", date_format="iso"))
    named = [record | {"key": "007"} for record in records]
    assert set(post({"dataframe_records": named, "params": {"id": "key"}}).key) == {"007"}
    with pytest.raises(InputError, match="Failed to parse"):
        post(later(0)[0].to_csv(index=False, sep=";", decimal=",").encode())
    with pytest.raises(InputError, match="should hold numbers"):
        post(later(0)[0].assign(weight="heavy").to_csv(index=False).encode())
