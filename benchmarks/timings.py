"""Wall seconds of every command, Python call and the MLflow model, on tables of five shapes.

python benchmarks/timings.py                                     the usual cells
python benchmarks/timings.py --tables wide --only predict drift  rows whose name holds such a word
python benchmarks/timings.py --every                             with no cell left blank
python benchmarks/timings.py --growth                            how the library stages grow
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from shapes import SHAPES, TARGET, Shape
from stages import growth, markdown

import outfold
from outfold.core.process import settle_environment
from outfold.data.writing import write_table
from outfold.serving.model import DataWarning

EXPLAINED_ROWS = 100
# The command has timed the whole portfolio, and these calls run the same engine.
LINEAR = ("linear",)

COMMANDS = {
    "`init`": "init data.csv --target y",
    "`check`": "check data.csv --target y",
    "`train`": "train data.csv --target y --out out",
    "`check --model`": "check later.csv --model out/model",
    "`predict`, one row": "predict out/model one.csv --out predictions.csv",
    "`predict`, all rows": "predict out/model later.csv --out predictions.csv",
    f"`predict`, {EXPLAINED_ROWS} rows with intervals and reasons": (
        "predict out/model some.csv --out predictions.csv --interval 0.9 --reasons 3"
    ),
    "`diagnose`": "diagnose data.csv --target y",
    "`drift`": "drift data.csv later.csv",
    "`monitor`": "monitor out/model later.csv",
    "`run`, a score config": "run score.yaml",
    "`cluster`": "cluster data.csv --drop y",
    "`rules`": "rules data.csv",
}

# Each is a fixed cost of starting, and then the work of a Python call that every table gets.
ON_SMALL_ONLY = {
    "`diagnose`",
    "`drift`",
    "`monitor`",
    "`run`, a score config",
    "`cluster`",
    "`rules`",
}


class Case:
    """A table and a later batch of the same size, as files and as frames."""

    def __init__(self, shape: Shape, folder: Path) -> None:
        self.shape, self.folder = shape, folder
        self.data, self.later = shape.draw(0), shape.draw(1)
        self.one, self.features = self.later[:1], self.data.drop(columns=["id", TARGET])
        files = {"data": self.data, "later": self.later, "one": self.one}
        folder.mkdir()
        for name, frame in (files | {"some": self.later[:EXPLAINED_ROWS]}).items():
            write_table([frame], folder / f"{name}.csv")
        (folder / "score.yaml").write_text("flow: score\nmodel: out/model\ndata: later.csv\n")

    def command(self, words: str) -> None:
        command = [sys.executable, "-m", "outfold", *words.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"outfold {words} exited with {done.returncode}:\n{done.stderr}")

    @cached_property
    def path(self) -> str:
        """The model's folder, trained now if `train` was not among the chosen rows."""
        if not (self.folder / "out").exists():
            self.command(COMMANDS["`train`"])
        return str(self.folder / "out/model")

    @cached_property
    def model(self) -> Any:
        return outfold.load(self.path)

    @cached_property
    def served(self) -> Any:
        import mlflow.pyfunc

        return mlflow.pyfunc.load_model(self.path)

    @cached_property
    def estimator(self) -> Any:
        kind = outfold.Classifier if self.shape.classes else outfold.Regressor
        return kind(models=LINEAR).fit(self.features, self.data[TARGET])


# Each call, after the attribute of a case that must be ready before its clock starts.
CALLS: dict[str, tuple[str, Callable[[Case], object]]] = {
    "`outfold.check`": ("data", lambda c: outfold.check(c.data, target=TARGET)),
    "`outfold.train`, linear only": (
        "data",
        lambda c: outfold.train(c.data, TARGET, models=LINEAR),
    ),
    "`outfold.diagnose`": ("data", lambda c: outfold.diagnose(c.data, TARGET)),
    "`outfold.drift`": ("data", lambda c: outfold.drift(c.data, c.later)),
    "`outfold.monitor`": ("path", lambda c: outfold.monitor(c.path, c.later)),
    "`outfold.score`": ("path", lambda c: outfold.score(c.path, c.later)),
    "`outfold.cluster`": ("data", lambda c: outfold.cluster(c.features)),
    "`outfold.rules`": ("data", lambda c: outfold.rules(c.data)),
    "`outfold.load`": ("path", lambda c: c.model),
    "`model.predict`, one row": ("model", lambda c: c.model.predict(c.one)),
    "`model.predict`, all rows": ("model", lambda c: c.model.predict(c.later)),
    "estimator's `fit`, linear only": ("data", lambda c: c.estimator),
    "estimator's `predict`, all rows": ("estimator", lambda c: c.estimator.predict(c.features)),
    "MLflow's `load_model`": ("path", lambda c: c.served),
    "MLflow model's `predict`, one row": ("served", lambda c: c.served.predict(c.one)),
    "MLflow model's `predict`, all rows": ("served", lambda c: c.served.predict(c.later)),
}


def time_row(name: str, case: Case) -> float:
    if name in CALLS:
        needed, call = CALLS[name]
    else:
        words = COMMANDS[name]
        needed = "path" if "out/model" in words or words.startswith("run") else "data"
        call = lambda case: case.command(words)  # noqa: E731
    getattr(case, needed)
    began = time.perf_counter()
    call(case)
    return time.perf_counter() - began


def warm_up(folder: Path) -> None:
    """Pay once for a new workspace's databases, and for this process's imports and server."""
    import mlflow.pyfunc  # noqa: F401

    outfold.train(Shape(100, 8, (3,), 2).draw(0), TARGET, models=LINEAR, out=folder / "warm")


def timings(tables: list[str], words: list[str], every: bool) -> str:
    names = [name for name in (*COMMANDS, *CALLS) if not words or any(w in name for w in words)]
    seconds: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as place:
        os.environ.update(OUTFOLD_HOME=f"{place}/workspace", PREFECT_HOME=f"{place}/prefect")
        settle_environment()
        warm_up(Path(place))
        for table in tables:
            case = Case(SHAPES[table], Path(place, table))
            column = seconds[f"{table}, {case.shape}"] = {}
            for name in names:
                if name in ON_SMALL_ONLY and table != "small" and not (every or words):
                    continue
                column[name] = time_row(name, case)
                print(f"{table}: {name} {column[name]:.3f}", file=sys.stderr, flush=True)
    found = pd.DataFrame(seconds).reindex(names)
    shown = found.map(lambda s: "" if pd.isna(s) else f"{s:.{1 + (s < 1) + (s < 0.1)}f}")
    return markdown(shown, "seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=list(SHAPES))
    parser.add_argument("--only", nargs="+", metavar="WORD", default=[])
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--every", action="store_true")
    given = parser.parse_args()
    # Later batches of the many-level table have new levels.
    warnings.simplefilter("ignore", DataWarning)
    print(growth() if given.growth else timings(given.tables or [*SHAPES], given.only, given.every))
