"""Related tables: accuracy and time against Featuretools and skrub, and scale.

    python benchmarks/related.py fraud TABLES       skrub's credit fraud data, by the command line
    python benchmarks/related.py outfold [SET...]   the public sets of related_peers.py
    python benchmarks/related.py scale ROWS [--skewed] [--whole]    20 related rows for each

Times of features are CPU seconds for the training and the test rows together, reading included.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from related_peers import FOLDER, SETS, loss

from outfold.analysis.assessment.choose_folds import plan_folds
from outfold.analysis.related.folds import following_as_of
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings
from outfold.core.settings.related import RelatedSettings
from outfold.data.reading import read_table
from outfold.data.related.building import build_candidates
from outfold.data.related.joiner import Joiner
from outfold.data.targets import build_problem
from outfold.learn.training import train_model


def run_config(config: dict, folder: Path) -> dict:
    """The whole process, with the peak of the memory that it and its children hold together."""
    (path := folder / "config.yaml").write_text(json.dumps(config | {"out": "out"}))
    started, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen([sys.executable, "-m", "outfold", "run", path])
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        except psutil.Error:
            pass
        time.sleep(0.2)
    assert process.returncode == 0
    return {"wall": time.perf_counter() - started, "cpu": sum(cpu.values()), "GiB": peak / 2**30}


def fraud(tables: Path, folder: Path) -> dict:
    products, test = tables / "fraud_products.csv.gz", tables / "fraud_baskets.test.csv.gz"
    related = {"products": {"data": str(products), "left_on": "ID", "right_on": "basket_ID"}}
    data = {"data": str(tables / "fraud_baskets.train.csv.gz"), "target": "fraud_flag"}
    figures, out = run_config(data | {"related": related}, folder), folder / "predictions.csv"
    words = ["predict", folder / "out", test, "--related", f"products={products}", "--out", out]
    subprocess.run([sys.executable, "-m", "outfold", *words], check=True)
    return figures | {"loss": loss(pd.read_csv(test).fraud_flag, pd.read_csv(out).probability_1)}


def public(name: str) -> dict:
    """The stages of `train` that make the model, with default settings."""
    folder, links = FOLDER / name, SETS[name][1]
    related = {n: link | {"data": str(folder / f"{n}.parquet")} for n, link in links.items()}
    timed = any("time" in link for link in links.values())
    settings = RelatedSettings(related=related, as_of="as_of" if timed else None)
    started = time.process_time()
    built = build_candidates(read_table(folder / "train.parquet"), settings, ["y"])
    seconds = time.process_time() - started
    problem = built.marked(build_problem(built.table, TargetSettings(target="y")))
    plan = plan_folds(*following_as_of(problem, FoldSettings(), built))
    trained = train_model(plan.problem, plan.folds)
    started = time.process_time()
    with Joiner(built.related.select(trained.ensemble.columns), settings) as join:
        test = join(read_table(folder / "test.parquet", schema=built.table.schema)).frame
    seconds += time.process_time() - started
    y, predictions = pd.read_parquet(folder / "test.parquet").y, trained.ensemble.predict(test)
    return {"loss": loss(y, predictions[:, -1]), "claimed": trained.score.value, "seconds": seconds}


def write_orders(rows: int, skewed: bool, folder: Path) -> None:
    """With `skewed`, one customer has a tenth of the rows of both tables."""
    random, count = np.random.default_rng(0), 20 * rows

    def customers(size: int) -> np.ndarray:
        return random.integers(0, rows // 2, size) * (random.random(size) >= 0.1 * skewed)

    def times(size: int) -> np.ndarray:
        return np.datetime64("2023-01-01", "s") + random.integers(0, 730 * 86_400, size)

    main = pd.DataFrame({"customer": customers(rows), "as_of": times(rows)})
    level, who = random.normal(size=rows // 2), customers(count)
    main["x"] = random.normal(size=rows)
    main["y"] = level[main.customer] + main.x + random.logistic(size=rows) > 1
    main.to_parquet(folder / "main.parquet")
    orders = {
        "customer": who,
        "placed": times(count),
        "amount": np.exp(level[who] + random.normal(size=count) + 3).round(2),
        "channel": pd.Categorical.from_codes(random.integers(0, 3, count), ["web", "app", "shop"]),
        "product_id": random.integers(0, 5000, count),
    }
    pd.DataFrame(orders).to_parquet(folder / "orders.parquet")


def scale(rows: int, skewed: bool, whole: bool, folder: Path) -> dict:
    code = (
        f"import pathlib, related; related.write_orders({rows}, {skewed}, pathlib.Path('{folder}'))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parent)
    orders = {"data": str(folder / "orders.parquet"), "left_on": "customer", "time": "placed"}
    settings = {"related": {"orders": orders}, "as_of": "as_of"}
    if whole:
        return run_config({"data": "main.parquet", "target": "y"} | settings, folder)
    wall, cpu = time.perf_counter(), time.process_time()
    built = build_candidates(
        read_table(folder / "main.parquet"), RelatedSettings(**settings), ["y"]
    )
    return {
        "features": len(built.related.features),
        "wall": time.perf_counter() - wall,
        "cpu": time.process_time() - cpu,
        "GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["fraud", "outfold", "scale"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--skewed", action="store_true")
    parser.add_argument("--whole", action="store_true", help="run `train`, not just the features")
    given = parser.parse_args()
    for word in given.words or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            if given.what == "fraud":
                figures = fraud(Path(word).absolute(), Path(scratch))
            elif given.what == "scale":
                figures = scale(int(word), given.skewed, given.whole, Path(scratch))
            else:
                figures = public(word)
        print(word, {key: round(value, 5) for key, value in figures.items()}, flush=True)
