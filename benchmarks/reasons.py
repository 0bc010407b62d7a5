"""Accuracy and time of reasons for 100 test rows: python benchmarks/reasons.py [TABLE]... [--shap]

The reference shares nothing with the product's shortcuts: every column takes part, and each
walk starts from a fresh training row. --shap needs the shap package.
"""

import argparse
import time

import numpy as np
import pandas as pd
from fitting import default_model
from tables import BY_NAME, CACHE

from outfold.analysis.explanation.shapley_background import fit_shapley_background
from outfold.analysis.explanation.shapley_values import shapley_values

ROWS = 100
WALKS_A_ROUND = 32


def reference(trained, rows, outputs, most_rounds):
    """Each row's top column, sampled until it leads by three standard errors, and if it did."""
    model, rng = trained.ensemble, np.random.default_rng(1)
    names = list(model.columns)
    pool = pd.concat([rows[names], trained.problem.features[names]], ignore_index=True)
    pool = pool.astype({n: "category" for n in names if rows[n].dtype == "category"})
    # Rows with unusual predictions are drawn more often and weighted down, to converge sooner.
    predictions = model.predict(trained.problem.features)
    chances = np.abs(predictions - np.median(predictions, axis=0)).sum(axis=1)
    chances = (chances + chances.mean() / 2) / (1.5 * chances.sum())
    tops, settled = np.zeros(len(rows), int), np.zeros(len(rows), bool)
    for row in range(len(rows)):
        draws = np.empty((0, len(names)))
        while not settled[row] and len(draws) < most_rounds * WALKS_A_ROUND:
            turns = rng.random((WALKS_A_ROUND, len(names))).argsort(axis=1)
            drawn = rng.choice(len(chances), WALKS_A_ROUND, p=chances)
            starts = len(rows) + drawn[:, None, None]
            sources = np.where(turns[:, None] < np.arange(len(names) + 1)[:, None], row, starts)
            mixed = {n: pool[n].array.take(sources[:, :, j].ravel()) for j, n in enumerate(names)}
            values = model.predict(pd.DataFrame(mixed))[:, outputs[row]].reshape(WALKS_A_ROUND, -1)
            steps = np.take_along_axis(np.diff(values), turns, axis=1)
            draws = np.vstack([draws, steps / (len(chances) * chances[drawn, None])])
            signed = draws * np.sign(draws.mean(axis=0))
            tops[row] = signed.mean(axis=0).argmax()
            leads = signed[:, [tops[row]]] - np.delete(signed, tops[row], axis=1)
            clear = leads.mean(axis=0) > 3 * leads.std(axis=0) / np.sqrt(len(leads))
            settled[row] = clear.all() and len(draws) >= 2 * WALKS_A_ROUND
    return tops, settled


def shap_seconds(trained, rows, output, count):
    """For 100 rows, from `count` of them, with shap's defaults and after its compilation."""
    import shap

    features = trained.problem.features[list(trained.ensemble.columns)]
    levels = {n: c.cat.categories for n, c in features.items() if c.dtype == "category"}

    def coded(frame):
        codes = {n: known.get_indexer(frame[n]) for n, known in levels.items()}
        return frame[features.columns].assign(**codes).to_numpy(float)

    def predict(matrix):
        frame = pd.DataFrame(matrix, columns=features.columns)
        for name, known in levels.items():
            frame[name] = pd.Categorical.from_codes(frame[name].astype(int), known)
        return trained.ensemble.predict(frame)[:, output]

    explainer = shap.PermutationExplainer(predict, coded(features), seed=0)
    explainer(coded(rows[:1]), silent=True)
    start = time.process_time()
    explainer(coded(rows[:count]), silent=True)
    return (time.process_time() - start) * ROWS / count


def measure(name, arguments):
    tested = default_model(BY_NAME[name])
    trained, rows = tested.trained, tested.features[:ROWS]
    model, background = trained.ensemble, fit_shapley_background(trained)
    predictions = model.predict(rows)
    start, clock = time.process_time(), time.perf_counter()
    found = shapley_values(model, background, rows, trained.problem.target, 3)
    seconds, waited = time.process_time() - start, time.perf_counter() - clock
    total = found.baseline + found.contributions.sum(axis=1) + found.remainder
    gap = np.abs(total - predictions[np.arange(ROWS), found.outputs]).max()
    print(f"{name}: {len(model.columns)} columns, {seconds:.1f} s of CPU, {waited:.1f} s in all")
    print(f"  largest gap between the sum and the prediction {gap:.1e}")
    if arguments.rounds:
        kept = CACHE / f"{name}-reference-{arguments.rounds}.npz"
        if not kept.exists():
            np.savez(kept, *reference(trained, rows, found.outputs, arguments.rounds))
        tops, settled = np.load(kept).values()
        same = found.columns[:, 0] == tops
        print(
            f"  top reason matches on {same.sum()} of {ROWS} rows, and on {same[settled].sum()} of "
            f"the {settled.sum()} where the reference settled"
        )
    if arguments.shap:
        print(f"  shap: {shap_seconds(trained, rows, found.outputs[0], 5):.0f} s, from 5 rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", default=["mlc_churn", "deliveries"])
    parser.add_argument("--rounds", type=int, default=32, help="the reference's limit; 0 skips it")
    parser.add_argument("--shap", action="store_true")
    arguments = parser.parse_args()
    for table in arguments.tables:
        measure(table, arguments)
