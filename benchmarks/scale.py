"""Time, memory and loss of `train` and `predict` as rows grow, beside default LightGBM on all rows.

python benchmarks/scale.py ROWS... [--budget SECONDS]
"""

import argparse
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
    """Seconds, and the peak memory in GiB of the process with its workers and server."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "outfold", *words], cwd=folder, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{words[0]} exited with {process.returncode}")
    return round(time.perf_counter() - started, 1), round(peak / 2**30, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", type=lambda text: int(float(text)))
    parser.add_argument("--budget")
    arguments = parser.parse_args()
    budget = ["--budget", arguments.budget] if arguments.budget else []
    test = draw(100_000, 0)
    truth = test.pop("y")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "rows.parquet"), rows)
            training = measure(
                folder, "train", "rows.parquet", "--target", "y", "--out", "out", *budget
            )
            ours = outfold.load(Path(folder, "out")).predict(test)["probability_1"]
            print(f"{rows:,} rows: train {training}, loss {log_loss(truth, ours):.4f}", flush=True)
            frame = pd.read_parquet(Path(folder, "rows.parquet"))
            peer = lightgbm.LGBMClassifier(verbosity=-1).fit(frame.drop(columns="y"), frame["y"])
            print(
                f"  default LightGBM's loss {log_loss(truth, peer.predict_proba(test)):.4f}",
                flush=True,
            )
            print(
                "  predict",
                measure(folder, "predict", "out", "rows.parquet", "--out", "p.parquet"),
                flush=True,
            )


if __name__ == "__main__":
    main()
