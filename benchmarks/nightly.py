"""A year of nightly runs with retention: does the workspace stop growing, and the run slowing?

    python benchmarks/nightly.py FOLDER [--job train|lifecycle] [--nights 365] [--keep-all]

Every run is real, with Prefect, MLflow and its own cleaning. What is simulated:
- The clock. After each run, every time in both databases and of every file is put back a day.
- The process. All runs share this one and its Prefect server, so no start-up is timed.
- The size. Tables have a few hundred rows, and the only model is the linear one.

`train` fits a model on new rows each night, and registers that of every 30th. `lifecycle` monitors
an unlabelled batch, joins the labels of the night before, and tries a challenger every 30 days.
Run the same command again to resume.
"""

import argparse
import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

DAY, BATCH_ROWS, ARCHIVE_NIGHTS, MONTH = 86_400, 100, 4, 30
# Short, so that the tenth run already does all that the last does.
RETENTION = {"keep_days": 5, "keep_record_days": 7}
MLFLOW_TIMES = {
    "runs": ("start_time", "end_time"),
    "latest_metrics": ("timestamp",),
    "logged_models": ("creation_timestamp_ms",),
    "model_versions": ("creation_time",),
}


def batch(night: int) -> pd.DataFrame:
    random = np.random.default_rng(night + ARCHIVE_NIGHTS)
    table = pd.DataFrame(random.normal(size=(BATCH_ROWS, 3)), columns=list("abc")).round(4)
    y = (2 * table["a"] - table["b"] + random.normal(size=BATCH_ROWS)).round(4)
    return table.assign(id=[f"n{night}r{row}" for row in range(BATCH_ROWS)], y=y)


def run_night(job: str, night: int, folder: Path, retention: dict[str, int]) -> None:
    import outfold

    labelled, tonight = folder / "labelled.csv", folder / "tonight.csv"
    pd.concat(map(batch, range(night - ARCHIVE_NIGHTS, night))).to_csv(labelled, index=False)
    settings = {"models": "linear", "cores": 1, "fail_on": [], **retention}
    if job == "train":
        register = {"register": "nightly"} if night % MONTH == 1 else {}
        outfold.train(labelled, "y", drop="id", **register, **settings)
    else:
        batch(night).drop(columns="y").to_csv(tonight, index=False)
        settings |= {"archive": labelled, "id": "id", "register": "nightly", "due_after": MONTH}
        outfold.lifecycle(tonight, "y", **settings)


def pass_a_day(home: Path) -> None:
    with closing(sqlite3.connect(home / "mlflow/mlflow.db", 60)) as link, link:
        for table, columns in MLFLOW_TIMES.items():
            earlier = ", ".join(f"{column} = {column} - {DAY * 1000}" for column in columns)
            link.execute(f"update {table} set {earlier}")
        link.execute(
            "update registered_model_tags set value = json_set(value, '$.made', "
            f"json_extract(value, '$.made') - {DAY}) where key = 'outfold.last_challenger'"
        )
    with closing(sqlite3.connect(home / "prefect/prefect.db", 60)) as link, link:
        for table, column in (("flow_run", "state_timestamp"), ("events", "occurred")):
            earlier = f"datetime({column}, '-1 day') || substr({column}, 20)"
            link.execute(f"update {table} set {column} = {earlier}")
    for name in ("artifacts", "results", "fits"):
        for path in (home / name).rglob("*"):
            os.utime(path, (earlier := path.stat().st_mtime - DAY, earlier))


def sizes(home: Path) -> dict[str, float]:
    """In kB. The files of registered versions must stay, so they are counted apart."""
    with closing(sqlite3.connect(home / "mlflow/mlflow.db", 60)) as link:
        ids = link.execute(
            "select run_id, model_id from model_versions "
            "join logged_models on source_run_id = run_id "
            "union select value, value from model_version_tags where key = 'outfold.decided_in_run'"
        )
        registered = {each for pair in ids for each in pair}
    found = dict.fromkeys(("versions", "artifacts", "results", "mlflow", "prefect", "other"), 0.0)
    for path in filter(Path.is_file, home.rglob("*")):
        parts = path.relative_to(home).parts
        kind = "versions" if registered.intersection(parts) else parts[0]
        found[kind if kind in found else "other"] += path.stat().st_size / 1000
    return found | {"total": sum(found.values())}


def load_versions() -> int:
    import outfold
    from outfold.adapters.tracking.registry import read_versions

    versions = read_versions("nightly")
    for version in versions:
        predicted = outfold.predict(version.uri, batch(0))["prediction"]
        assert np.corrcoef(predicted, batch(0)["y"])[0, 1] > 0.8, version.uri
    return len(versions)


def report(nights: pd.DataFrame) -> None:
    last = len(nights)
    shown = sorted({night for night in (1, 10, 30, 90, 180, 270, last) if night <= last})
    print(nights.loc[shown].round(2).to_string(), "\n(seconds and kB)")
    if last < 2 * MONTH:
        return
    rest = (nights["total"] - nights["versions"]).loc[last // 2 :]
    slope = np.polyfit(rest.index, rest, 1)[0]
    print(f"Growth over the second half, besides the versions' files: {slope:.1f} kB a night")
    for clock in ("cpu", "wall"):
        early, late = nights[clock].loc[10:24].median(), nights[clock].iloc[-15:].median()
        print(f"Median {clock} time: {early:.2f} s on nights 10-24, {late:.2f} s on the last 15")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--job", choices=("train", "lifecycle"), default="train")
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--keep-all", action="store_true", help="no retention, for comparison")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve() / (arguments.job + "-keep-all" * arguments.keep_all)
    folder.mkdir(parents=True, exist_ok=True)
    home, log = folder / "workspace", folder / "nights.jsonl"
    os.environ["OUTFOLD_HOME"] = str(home)
    done = len(log.read_bytes().splitlines()) if log.exists() else 0
    for night in range(done + 1, arguments.nights + 1):
        wall, cpu = time.perf_counter(), time.process_time()
        run_night(arguments.job, night, folder, {} if arguments.keep_all else RETENTION)
        times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        pass_a_day(home)
        with log.open("a", encoding="utf-8") as file:
            print(json.dumps({"night": night} | times | sizes(home)), file=file)
    report(pd.read_json(log, lines=True).set_index("night"))
    print(f"All {load_versions()} registered versions load and predict.")


if __name__ == "__main__":
    main()
