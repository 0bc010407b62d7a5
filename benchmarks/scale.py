"""Time, memory and loss of `train` and `predict` as rows grow, beside default LightGBM on all rows.

python benchmarks/scale.py ROWS... [--budget SECONDS] [--keep FOLDER] [--only STEP]...

The steps are train, peer, predict and score. With --keep, the table and the model stay in
FOLDER/ROWS, and a later run uses those that it finds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import log_loss

import outfold

PIECE = 500_000


def draw(rows, seed):
    """Seventeen numbers, two categories and a binary target, with curves and interactions."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 17))
    shop, kind = random.integers(40, size=rows), random.integers(5, size=rows)
    odds = x[:, :6] @ [1, -0.8, 0.6, 0.4, -0.3, 0.2] + np.sin(2 * x[:, 6]) + x[:, 7] * x[:, 8]
    odds += np.sin(shop) + 0.3 * (kind - 2) * x[:, 9] + np.abs(x[:, 10]) - 1.5
    x[random.random(rows) < 0.05, 0] = np.nan
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            region=pd.Categorical.from_codes(shop, [f"r{n}" for n in range(40)]),
            kind=pd.Categorical.from_codes(kind, list("abcde")),
            y=(random.logistic(size=rows) < odds) * 1,
        )
    )


def write(path, rows):
    schema = pa.Table.from_pandas(draw(1, 0)).schema
    with pq.ParquetWriter(path, schema) as file:
        for start in range(0, rows, PIECE):
            file.write_table(pa.Table.from_pandas(draw(min(PIECE, rows - start), 1 + start)))


def measure(folder, *words):
    """Seconds, and the peak memory of the largest process and of all of them together."""
    started, before, largest, total = time.perf_counter(), os.times(), 0, 0
    process = psutil.Popen(
        [sys.executable, "-m", "outfold", *words], cwd=folder, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (process, *process.children(True))]
            largest, total = max(largest, *sizes), max(total, sum(sizes))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{words[0]} exited with {process.returncode}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return (
        f"{time.perf_counter() - started:.1f} s ({cpu:.1f} s of CPU), {total / 2**30:.2f} GiB, "
        f"{largest / 2**30:.2f} in the largest process"
    )


def loss_of(predict):
    test = draw(100_000, 0)
    return f"loss {log_loss(test.pop('y'), predict(test)):.4f}"


def train(folder, budget):
    words = ["rows.parquet", "--target", "y", "--out", "out", *["--budget", budget] * bool(budget)]
    cost, model = measure(folder, "train", *words), outfold.load(folder / "out")
    return f"{cost}, {loss_of(lambda test: model.predict(test)['probability_1'])}"


def peer(folder, _):
    frame = pd.read_parquet(folder / "rows.parquet")
    model = lightgbm.LGBMClassifier(verbosity=-1).fit(frame.drop(columns="y"), frame["y"])
    return f"default LightGBM's {loss_of(model.predict_proba)}"


def predict(folder, _):
    return measure(folder, "predict", "out", "rows.parquet", "--out", "p.parquet")


def score(folder, _):
    config = "flow: score\nmodel: out\ndata: rows.parquet\npredictions: s.parquet\n"
    (folder / "score.yaml").write_text(config)
    return measure(folder, "run", "score.yaml")


STEPS = {step.__name__: step for step in (train, peer, predict, score)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", type=lambda text: int(float(text)))
    parser.add_argument("--budget")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--only", action="append", choices=STEPS)
    arguments = parser.parse_args()
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(arguments.keep or scratch, str(rows))
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / "rows.parquet").exists():
                write(folder / "draft", rows)
                (folder / "draft").rename(folder / "rows.parquet")
            steps = arguments.only or list(STEPS)
            if "train" not in steps and not (folder / "out").exists():
                steps = ["train", *steps]
            for name in steps:
                print(f"{rows:,} rows, {name}: {STEPS[name](folder, arguments.budget)}", flush=True)


if __name__ == "__main__":
    main()
