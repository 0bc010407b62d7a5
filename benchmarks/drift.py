"""False alarms, power, verdicts and label-free estimates of the drift checks.

    python benchmarks/drift.py quiet | dependent | power | monitored | verdicts | estimate [COUNT]

`quiet` and `estimate` leave their cases in benchmarks/.cache for benchmarks/drift_peers.py.
"""

import sys
from collections import Counter
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import optimize, signal, stats
from tables import BY_NAME, CACHE

from outfold.analysis.drift.binning import as_numbers
from outfold.analysis.drift.reference import build_reference
from outfold.analysis.drift.sampling import identifier_columns
from outfold.analysis.drift.tables import compare_tables
from outfold.analysis.explanation.run import explain
from outfold.analysis.monitoring.verdict import monitor_batch
from outfold.core.problem import Problem, Target
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

# From 14 to 131 columns, the target included.
QUIET_TABLES = [
    "credit_data",
    "mlc_churn",
    "cells",
    "ad_data",
    "ames",
    "deliveries",
    "attrition",
    "College",
]
BATCH_SIZES = [50, 100, 200, 500, 1000, 2000, 5000]
ESTIMATE_TABLES = ["credit_data", "mlc_churn", "hpc_data", "diamonds", "deliveries"]
FRESH_ESTIMATE_TABLES = ["taxi", "spam7", "Fertility", "CPS1988", "Computers"]


@cache
def typed(name):
    return read_table(BY_NAME[name].load())


def quiet(count=200):
    alarms, cases = Counter(), []
    for seed in range(count):
        name = QUIET_TABLES[seed % len(QUIET_TABLES)]
        table = typed(name)
        sizes = [size for size in BATCH_SIZES if size <= len(table) / 2]
        size = sizes[seed // len(QUIET_TABLES) % len(sizes)]
        order = np.random.default_rng(seed).permutation(len(table))
        source, batch = table.frame.take(order[size:]), table.frame.take(order[:size])
        drift = compare_tables(source, batch, identifiers=identifier_columns(table))
        alarms[name] += drift.verdict != "none"
        cases.append({"table": name, "seed": seed, "size": size})
    CACHE.mkdir(exist_ok=True)
    pd.DataFrame(cases).to_csv(CACHE / "drift-splits.csv", index=False)
    for name in QUIET_TABLES:
        typed(name).frame.to_parquet(CACHE / f"drift-{name}.parquet")
    print(f"Any alarm: {alarms.total()} of {count}", dict(alarms))


def normal(generator, rows, columns=30):
    return pd.DataFrame(generator.normal(size=(rows, columns))).add_prefix("x")


def dependent_tables():
    """Makers of tables with no drift, and no hint of the dependence."""

    def series(memory):
        def make(generator, rows, _):
            noise = normal(generator, rows + 1000, 10)
            return noise.apply(lambda x: signal.lfilter([1], [1, -memory], x))[1000:]

        return make

    def panel(generator, rows, first):
        person = generator.permutation(np.arange(rows) // 20)
        effects = normal(generator, rows // 20, 10).take(person).reset_index(drop=True)
        return (effects + normal(generator, rows, 10)).assign(person=first + person * 1.0)

    def copies(generator, rows, _):
        return normal(generator, rows // 8, 10).take(generator.permutation(rows) // 8)

    kinds = {"AR(1) 0.5": series(0.5), "AR(1) 0.9": series(0.9), "AR(1) 0.99": series(0.99)}
    return kinds | {"panel": panel, "copies": copies}


def dependent(count=40):
    for name, make in dependent_tables().items():
        generators = map(np.random.default_rng, range(count))
        verdicts = [
            compare_tables(make(g, 2000, 0), make(g, 600, 5000)).verdict for g in generators
        ]
        print(f"{name}: {verdicts.count('shifted')} of {count} raise an alarm")


def power(count=50, drifted=lambda source, batch: compare_tables(source, batch).comparison.drifted):
    """1,000 rows on each side, in 29 numbers and a category."""

    def make(generator):
        frame = normal(generator, 1000, 29)
        frame["x1"] = 0.5 * frame["x0"] + 0.75**0.5 * frame["x1"]
        return frame.assign(kind=pd.Categorical(generator.choice(list("abcde"), 1000)))

    def new_level(batch, generator):
        kind = batch["kind"].cat.add_categories("new")
        return batch.assign(kind=kind.mask(generator.random(1000) < 0.05, "new"))

    changes = {
        "shift of 0.3": ("x5", lambda batch, _: batch.assign(x5=batch["x5"] + 0.3)),
        "correlation 0.5 to -0.5": ("x1", lambda batch, _: batch.assign(x1=-batch["x1"])),
        "10% missing": ("x5", lambda b, g: b.assign(x5=b["x5"].mask(g.random(1000) < 0.1))),
        "new level of 5%": ("kind", new_level),
    }
    for name, (column, change) in changes.items():
        found = 0
        for generator in map(np.random.default_rng, range(count)):
            found += column in drifted(make(generator), change(make(generator), generator))
        print(f"{name}: the column is named in {found} of {count}")


def monitored(count=10):
    """`quiet`, `dependent` and `power` against the reference of a linear model, as in `monitor`."""

    def judge(problem, **folds):
        settings = SearchSettings(models=("linear",))
        trained = train_model(problem, make_folds(problem, FoldSettings(**folds)), settings)
        reference = build_reference(trained, {})
        return partial(monitor_batch, reference, trained.ensemble, problem.target)

    def alarms(found):
        return Counter(batches=1, drift=found.comparison.shifted, verdict=found.verdict != "none")

    for name in QUIET_TABLES:
        task = "regression" if BY_NAME[name].regression else None
        problem = build_problem(typed(name), TargetSettings(target=BY_NAME[name].target, task=task))
        half, tally = min(len(problem) // 2, 4000), Counter()
        monitor = judge(problem.take(np.arange(half)))
        for seed in range(count):
            order = np.random.default_rng(seed).permutation(np.arange(half, len(problem)))
            batch = problem.take(order[: BATCH_SIZES[seed % len(BATCH_SIZES)]])
            tally.update(alarms(monitor(batch.features, batch.y)))
        print(f"{name}: {dict(tally)}")

    def labelled(frame):
        """The noise is the last column, so it is as dependent as the others."""
        features = frame.drop(columns="x9").reset_index(drop=True)
        return Problem.of(
            features, (frame["x0"] + frame["x9"]).to_numpy(), Target("y", "regression")
        )

    for name, make in dependent_tables().items():
        tally = Counter()
        for generator in map(np.random.default_rng, range(count)):
            source, batch = labelled(make(generator, 2000, 0)), labelled(make(generator, 600, 5000))
            if name == "panel":
                monitor = judge(source.without({"person": "group"}), group="person")
            else:
                monitor = judge(source)
            tally.update(alarms(monitor(batch.features, batch.y)))
        print(f"{name}: {dict(tally)}")
    power(count, lambda source, batch: judge(labelled(source))(batch).comparison.drifted)


def fit(problem):
    settings = SearchSettings(models=("linear", "boosting"))
    trained = train_model(problem, make_folds(problem), settings)
    return trained, build_reference(trained, explain(trained, 0).importance)


def verdicts(count=10):
    """Four models of 3,000 rows, each with `count` batches of 1,000 for each kind of shift."""

    def labels(frame, generator, target, changed=False):
        signal = 2 * frame["x0"] + np.sin(2 * frame["x1"]) + changed * 0.8 * frame["x3"]
        if target.classes:
            return (signal - 2 + generator.logistic(size=len(frame)) > 0).to_numpy().astype(int)
        return (signal + generator.normal(size=len(frame)) * np.exp(0.3 * frame["x2"])).to_numpy()

    def tilted(generator, rows, column, slope):
        """Drawn from the source's own population, so within its range."""
        pool = normal(generator, 20 * rows, 10)
        chances = np.exp(slope * pool[column].clip(-2.5, 2.5))
        return pool.sample(rows, weights=chances, replace=True, random_state=generator).reset_index(
            drop=True
        ) + 1e-4 * normal(generator, rows, 10)

    tally = {}
    for seed in range(4):
        generator = np.random.default_rng(seed)
        target = Target("y", "binary", (0, 1), 1) if seed % 2 else Target("y", "regression")
        source, large = normal(generator, 3000, 10), normal(generator, 60_000, 10)
        trained, reference = fit(Problem.of(source, labels(source, generator, target), target))
        losses = target.row_losses(
            labels(large, generator, target), trained.ensemble.predict(large)
        )
        hard, easy = ("x0", "x1") if target.classes else ("x2", "x0")

        def rise(slope, column, large=large, losses=losses):
            weights = np.exp(slope * large[column].clip(-2.5, 2.5))
            return np.average(losses, weights=weights) / losses.mean() - 1

        slope = optimize.brentq(lambda slope, hard=hard: rise(slope, hard) - 0.2, 0, 0.9)
        print(f"{target.task}: the harmless shift changes the true loss by {rise(-0.7, easy):+.0%}")
        for _ in range(count):
            plain = normal(generator, 1000, 10)
            cases = {
                "no drift": (plain, None),
                "no drift, labelled": (plain, labels(plain, generator, target)),
                "5 deviations in an ignored column": (plain.assign(x7=plain["x7"] + 5), None),
                "0.7 deviations in a used column": (tilted(generator, 1000, easy, -0.7), None),
                "true loss up 20%": (tilted(generator, 1000, hard, slope), None),
                "changed relation": (plain, labels(plain, generator, target, True)),
            }
            for name, (batch, known) in cases.items():
                found = monitor_batch(reference, trained.ensemble, target, batch, known)
                tally.setdefault(name, Counter())[found.verdict] += 1
                if found.label_tests:
                    tally[name]["relation flagged"] += found.label_tests.findings[0].raised
    for name, counts in tally.items():
        print(f"{name}: {dict(counts)}")


def estimate(count=6, names=ESTIMATE_TABLES + FRESH_ESTIMATE_TABLES):
    """Train on half of a table, and draw batches from the rest with a tilt along one column."""

    ratios, inside = [], []
    for name in names:
        benchmark = BY_NAME[name]
        task = "regression" if benchmark.regression else None
        table = read_table(benchmark.load()[:12_000])
        problem = build_problem(table, TargetSettings(target=benchmark.target, task=task))
        half = min(len(problem) // 2, 4000)
        rest = problem.take(np.arange(half, len(problem)))
        trained, reference = fit(problem.take(np.arange(half)))
        predictions = trained.ensemble.predict(rest.features)
        leading = sorted(reference.importance, key=reference.importance.get, reverse=True)[:3]
        errors, batches = [], []
        for seed in range(count):
            values = np.nan_to_num(as_numbers(rest.features[leading[seed // 2 % 3]]))
            chances = np.exp((-1) ** seed * 1.5 * stats.zscore(stats.rankdata(values)))
            size = min(len(rest) // 3, 2000)
            lots = np.random.default_rng(seed).exponential(size=len(rest)) / chances
            rows = np.sort(np.argsort(lots)[:size])
            truth = trained.metric.score(rest.y[rows], predictions[rows])
            batch = rest.features.take(rows)
            found = monitor_batch(reference, trained.ensemble, problem.target, batch).estimate
            score = found.score
            # The mean error of a perfect estimate, since the batch's own labels are noisy.
            losses = problem.target.row_losses(rest.y[rows], predictions[rows])
            floor = 0.8 * losses.std() / np.sqrt(size) / (2 * truth if task else 1)
            errors.append(np.abs([score.value - truth, trained.score.value - truth, floor]))
            inside.append(score.low <= truth <= score.high)
            shared = problem.target.metric("rmse" if task else "accuracy")
            ours = shared.score(reference.y, reference.held_out, found.weights)
            batches.append(_exported(rest.take(rows), predictions[rows], seed).assign(_ours=ours))
        held_out = _exported(trained.problem.take(trained.scored), trained.held_out, -1)
        pd.concat([held_out, *batches]).to_parquet(CACHE / f"drift-estimate-{name}.parquet")
        ours, unchanged, floor = np.mean(errors, axis=0)
        ratios.append(ours / unchanged)
        print(f"{name}: error ratio {ratios[-1]:.2f}, label noise alone {floor / unchanged:.2f}")
    print(f"Mean ratio {np.mean(ratios):.2f}; intervals that hold: {sum(inside)} of {len(inside)}")


def _exported(problem, predictions, batch):
    outputs = pd.DataFrame(predictions).add_prefix("_output")
    return pd.concat([problem.features, outputs], axis=1).assign(_y=problem.y, _batch=batch)


if __name__ == "__main__":
    studies = {f.__name__: f for f in (quiet, dependent, power, monitored, verdicts, estimate)}
    studies[sys.argv[1]](*map(int, sys.argv[2:]))
