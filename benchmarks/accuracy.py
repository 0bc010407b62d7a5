"""Outfold beside its peers: test loss, time to train and time to predict.

Each measurement replaces that tool's row for that table in accuracy.csv, and the whole file is
then printed and plotted. With no tools, it only prints and plots. The tables' files are kept in
benchmarks/.cache, or in the folder that BENCHMARK_CACHE names.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from peers import PEERS, prediction_seconds
from tables import BY_NAME, CACHE, SETS, Table, field_tables

import outfold

HERE = Path(__file__).parent
RESULTS = HERE / "accuracy.csv"
PLOT = HERE.parent / "docs" / "images" / "loss-against-time.png"
# A claim holds if the test loss is this close to it, or else inside its interval.
CLAIM_TOLERANCE = 0.15


def measure_outfold(table: Table, budget: str, time_prediction: bool) -> dict:
    """The whole process, through the command line, in a workspace that has had a run before."""
    train, test = table.files()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "outfold", "train", train, "--json"]
        command += ["--target", table.target, "--out", out, *(["--budget", budget] * bool(budget))]
        environment = {"OUTFOLD_HOME": str(CACHE / "workspace")} | dict(os.environ)
        started = time.perf_counter()
        printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - started
        model, rows = outfold.load(Path(out, "model")), pd.read_csv(test)
    score = json.loads(printed.stdout)["score"]
    if score["metric"] != ("rmse" if table.regression else "log_loss"):
        sys.exit(f"Outfold scored {table.item} by {score['metric']}, which is not its peers' loss.")
    truth = rows.pop(table.target)
    predicted = model.predict(rows)
    if table.regression:
        predicted = predicted["prediction"]
    else:
        predicted = predicted.filter(like="probability_").rename(
            columns=lambda name: name.removeprefix("probability_")
        )
    figures = {"seconds": seconds, "loss": table.loss(truth, predicted)}
    figures |= {"claimed": score["value"], "low": score["low"], "high": score["high"]}
    return figures | (prediction_seconds(model.predict, rows) if time_prediction else {})


def measure_peer(
    table: Table, peer: str, environments: Path, field: Path | None, time_prediction: bool
) -> dict:
    needs = "peers-stock" if peer == "autogluon-stock" else "peers"
    environment = environments / needs
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-r", HERE / f"{needs}.txt"], check=True)
    command = [python, HERE / "peers.py", peer, table.item]
    command += ["--field", field] * bool(field) + ["--time-prediction"] * time_prediction
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def record(figures: dict) -> None:
    results = pd.concat([pd.read_csv(RESULTS), pd.DataFrame([figures])])
    results = results.drop_duplicates(["tool", "table"], keep="last").sort_values(["tool", "table"])
    results.to_csv(RESULTS, index=False, float_format="%.6g")


def relative_figures(results: pd.DataFrame) -> pd.DataFrame:
    """Each loss and prediction time over AutoGluon's, with the table's set."""
    results = results.set_index(["tool", "table"])
    measures = ["one_row", "many_rows"]
    relative = results[measures].div(results.loc["autogluon", measures], level="table")
    # Losses are held against the best of AutoGluon's set-ups.
    best = results["loss"].filter(regex="autogluon").groupby("table").min()
    relative["loss"] = results["loss"].div(best, level="table")
    relative = relative.assign(seconds=results["seconds"]).dropna(subset="loss").reset_index()
    return relative.assign(set=set_names(relative["table"]))


def set_names(names: pd.Series) -> pd.Series:
    sets = {table.item: name for name, tables in SETS.items() for table in tables}
    return names.map(sets).fillna("field")


def print_ratios(relative: pd.DataFrame) -> None:
    each = relative.pivot(index=["set", "table"], columns="tool", values=["loss", "seconds"])
    print(each.round(3).to_string(na_rep=""))
    overall = relative.groupby(["set", "tool"]).agg(
        tables=("loss", "size"),
        geometric_mean=("loss", lambda ratios: np.exp(np.log(ratios).mean())),
        median=("loss", "median"),
        worst=("loss", "max"),
        seconds=("seconds", "median"),
        one_row=("one_row", "median"),
        many_rows=("many_rows", "median"),
        slowest_many_rows=("many_rows", "max"),
    )
    print(overall.round(3).to_string(na_rep=""))


def print_claims(results: pd.DataFrame) -> None:
    claims = results.dropna(subset="claimed")
    claims = claims.assign(set=set_names(claims["table"]), ratio=claims["loss"] / claims["claimed"])
    close = (claims["ratio"] - 1).abs() <= CLAIM_TOLERANCE
    inside = claims["loss"].between(claims["low"], claims["high"])
    claims["holds"] = np.select([close | inside, claims["low"].isna()], ["yes", "unknown"], "no")
    claims = claims.set_index(["set", "tool", "table"]).sort_index()
    print(f"\nIs the test loss within {CLAIM_TOLERANCE:.0%} of the claim, or inside its interval?")
    shown = claims[["loss", "claimed", "low", "high", "ratio", "holds"]]
    print(shown.to_string(na_rep="", float_format="{:.5g}".format))
    print(claims.groupby(["set", "tool"])["holds"].value_counts().unstack(fill_value=0))


def plot(relative: pd.DataFrame) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    styles = {
        "autogluon": ("#000000", "s"),
        "autogluon-v150": ("#009e73", "s"),
        "autogluon-stock": ("#cc79a7", "s"),
        "outfold": ("#0072b2", "o"),
        "forest": ("#999999", "x"),
    }
    for tool, rows in relative.groupby("tool"):
        colour, marker = styles.get(tool, ("#e69f00", "^"))
        axes.scatter(rows["seconds"], rows["loss"], c=colour, marker=marker, alpha=0.7, label=tool)
    axes.axhline(1, color="grey", linestyle="--", linewidth=1)
    axes.set(
        xlabel="Seconds to train, 2 cores (one point a table)", ylabel="Test loss over AutoGluon's"
    )
    axes.legend()
    figure.savefig(PLOT, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help=f"outfold, outfold:BUDGET, {', '.join(PEERS)}")
    parser.add_argument(
        "--tables", nargs="+", help=f"tables, or sets: {', '.join(SETS)}, field (default: all)"
    )
    parser.add_argument("--field", type=Path, help="the field tables' folder, with a tables.json")
    parser.add_argument("--peers", type=Path, default=CACHE, help="where their environments go")
    parser.add_argument(
        "--no-prediction-times", action="store_true", help="they take AutoGluon minutes a table"
    )
    arguments = parser.parse_args()
    field = field_tables(arguments.field)
    sets = SETS | ({"field": list(field.values())} if field else {})
    choices = sets | {name: [table] for name, table in (BY_NAME | field).items()}
    names = arguments.tables or list(sets)
    if unknown := [name for name in names if name not in choices]:
        parser.error(f"no such table or set: {', '.join(unknown)}. Field tables need --field.")
    for table in (table for name in names for table in choices[name]):
        for tool in arguments.tools:
            kind, _, budget = tool.partition(":")
            timed = tool in ("outfold", "autogluon") and not arguments.no_prediction_times
            if kind == "outfold":
                figures = measure_outfold(table, budget, timed)
            else:
                figures = measure_peer(table, tool, arguments.peers, arguments.field, timed)
            record(figures := figures | {"tool": tool, "table": table.item})
            print(figures, flush=True)
    results = pd.read_csv(RESULTS)
    relative = relative_figures(results)
    print_ratios(relative)
    print_claims(results)
    plot(relative)


if __name__ == "__main__":
    main()
