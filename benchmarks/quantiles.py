"""Coverage and pinball loss, beside LightGBM: python benchmarks/quantiles.py [TABLE]...

Each table is shuffled. Up to 6,000 rows train, and all the others test. With ties, a quantile is
right if its level lies between the shares strictly below it and at or below it.
"""

import sys
import time

import lightgbm
import numpy as np
from tables import Benchmark

from outfold.core.problem import Problem
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import SearchSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

LEVELS, TRAINING_ROWS = np.array([0.1, 0.5, 0.9]), 6000
# Other spending and use of care are parts of the target, and `zper` is the person.
_SPENDING = ("outpdol", "drugdol", "suppdol", "mentdol", "inpdol", "totadm", "inpmis", "mentvis")
_SPENDING += ("mdvis", "notmdvis", "lnmeddol", "binexp", "zper")
TABLES = [
    Benchmark("ggplot2", "diamonds", "price"),
    Benchmark("modeldata", "deliveries", "time_to_delivery"),
    Benchmark("AER", "CPS1988", "wage"),
    # 22% zeros, and a very long tail.
    Benchmark("sampleSelection", "RandHIE", "meddol", drop=_SPENDING),
    # Visits to a doctor: small counts, 39% of them zero.
    Benchmark("COUNT", "rwm5yr", "docvis", drop=("id", "hospvis")),
    Benchmark("modeldata", "hotel_rates", "avg_price_per_room"),
]


def split(benchmark: Benchmark) -> tuple[Problem, Problem]:
    table = read_table(benchmark.load())
    problem = build_problem(table, TargetSettings(target=benchmark.target, task="quantile"))
    rows = np.split(np.arange(len(problem)), [min(TRAINING_ROWS, len(problem) // 2)])
    return problem.take(rows[0]), problem.take(rows[1])


def peer(train: Problem, test: Problem) -> np.ndarray:
    """Each level's leaves and rounds are chosen on a fifth of the rows. Then all are fitted."""
    dates = dict.fromkeys(train.features.select_dtypes("datetime"), "int64")
    x, later = (each.features.astype(dates).rename(columns=hash) for each in (train, test))
    cut, columns = len(x) * 4 // 5, []
    for level in LEVELS:
        fits = []
        for leaves in (6, 31):
            settings = {"objective": "quantile", "alpha": level, "num_leaves": leaves}
            settings |= {"learning_rate": 0.05, "num_threads": 1, "verbosity": -1}
            fit = lightgbm.Dataset(x[:cut], train.y[:cut])
            check = [fit.create_valid(x[cut:], train.y[cut:])]
            stop = [lightgbm.early_stopping(50, verbose=False)]
            fits.append(lightgbm.train(settings, fit, 1500, check, callbacks=stop))
        best = min(fits, key=lambda each: each.best_score["valid_0"]["quantile"])
        settings["num_leaves"] = best.params["num_leaves"]
        final = lightgbm.train(settings, lightgbm.Dataset(x, train.y), best.best_iteration)
        columns.append(final.predict(later, num_threads=1))
    return np.sort(np.column_stack(columns)).clip(min=0)


def judged(y: np.ndarray, quantiles: np.ndarray) -> tuple[float, str]:
    errors = y[:, None] - quantiles
    below, covered = (errors < 0).mean(axis=0), (errors <= 0).mean(axis=0)
    miss = np.maximum(below - LEVELS, LEVELS - covered).clip(min=0).max()
    shares = (
        dict.fromkeys(f"{100 * s:.1f}" for s in pair) for pair in zip(below, covered, strict=True)
    )
    covers = " ".join(map("-".join, shares))
    loss = np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()
    return (
        loss,
        f"pinball {loss:8.4g}  covers {covers}  worst miss {100 * miss:.1f}",
    )


def measure(benchmark: Benchmark) -> float:
    train, test = split(benchmark)
    start = time.process_time()
    trained = train_model(train, make_folds(train), SearchSettings(quantiles=tuple(LEVELS)))
    seconds, score = time.process_time() - start, trained.score
    ours, text = judged(test.y, trained.ensemble.predict(test.features)[:, 1:])
    theirs, peer_text = judged(test.y, peer(train, test))
    print(f"{benchmark.item}: {len(test):,} test rows, loss ratio {ours / theirs:.3f}")
    print(f"  Outfold  {text}  (expected {score.low:.4g} to {score.high:.4g}; {seconds:.0f} CPU-s)")
    print(f"  LightGBM {peer_text}", flush=True)
    return ours / theirs


if __name__ == "__main__":
    chosen = [table for table in TABLES if table.item in sys.argv[1:]] or TABLES
    print(f"mean loss ratio: {np.mean([measure(table) for table in chosen]):.3f}")
