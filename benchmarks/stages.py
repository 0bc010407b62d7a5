"""CPU seconds of each library stage, below the flows and on one thread.

python benchmarks/stages.py                       with ten times the rows, and the columns
python benchmarks/stages.py --tables wide long    on the tables of timings.py
python benchmarks/stages.py --tables wide --only read leaks --profile

The search keeps to `--models`, since the default portfolio changes with the table's size.
"""

import argparse
import cProfile
import pstats
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from shapes import SHAPES, TARGET, Shape

from outfold.adapters.validation.contract import validate_table
from outfold.analysis.assessment.choose_folds import plan_folds
from outfold.analysis.assessment.learning_curve import learning_curve
from outfold.analysis.diagnostics.cross_fit import cross_fit
from outfold.analysis.diagnostics.run import diagnose
from outfold.analysis.drift.reference import build_reference
from outfold.analysis.drift.tables import compare_tables
from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.analysis.explanation.run import explain
from outfold.analysis.explanation.shapley_background import fit_shapley_background
from outfold.analysis.leakage.detection import detect_leakage
from outfold.analysis.mining.association.run import mine_rules
from outfold.analysis.mining.clustering.run import find_clusters
from outfold.analysis.mining.inputs import baskets_of
from outfold.analysis.monitoring.labels import known_labels
from outfold.analysis.monitoring.verdict import monitor_batch
from outfold.analysis.monitoring.worst_slices import worst_slices
from outfold.analysis.validation.learning import learn_contract
from outfold.app.checking import check_table
from outfold.core.process import settle_environment
from outfold.core.settings.analysis import (
    BasketSettings,
    ClusterSearchSettings,
    InferenceSettings,
    RuleSearchSettings,
)
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.core.settings.serving import CheckSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.data.writing import write_table
from outfold.learn import training as engine
from outfold.learn.pool import InlinePool
from outfold.learn.threads import one_thread
from outfold.report.chapters.data import data_chapter
from outfold.report.chapters.diagnostics import diagnostics_chapters
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.score import score_chapters
from outfold.report.page import render_page
from outfold.serving.folder import read_model, write_model
from outfold.serving.model import Model
from outfold.serving.predictors.target_model import TargetModel

GROWTH = {
    "base": Shape(2_000, 16, (3, 8, 20, 50), classes=2),
    "10x rows": Shape(20_000, 16, (3, 8, 20, 50), classes=2),
    "10x columns": Shape(2_000, 160, (3, 8, 20, 50) * 10, classes=2),
}
# What the stages import on first use, which is no part of their time.
LIBRARIES = ("great_expectations", "lightgbm", "sklearn.cluster", "statsmodels.api")


class Stages:
    """One table's stages. Reading an attribute runs that stage once, after those that it needs."""

    def __init__(self, shape: Shape, folder: Path, models: Sequence[str], profiled: Sequence[str]):
        self.folder, self.profiled, self.seconds = folder, profiled, {}
        self.settings = SearchSettings(models=tuple(models))
        self.data, self.later = folder / "data.csv", folder / "later.csv"
        write_table([shape.draw(0)], self.data)
        self.rows = shape.draw(1)
        write_table([self.rows], self.later)

    def __getattr__(self, name: str) -> Any:
        stage = STAGES[name]
        given = [getattr(self, each) for each in _parameters(stage)]
        profile = cProfile.Profile() if name in self.profiled else None
        began = time.process_time()
        setattr(self, name, profile.runcall(stage, *given) if profile else stage(*given))
        self.seconds[name] = time.process_time() - began
        if profile:
            print(f"\n{name}")
            pstats.Stats(profile).sort_stats("cumulative").print_stats("outfold", 25)
        return getattr(self, name)


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def _report(read, problem, search, combine, final_fit, explanation, diagnostics) -> str:
    chapters = [
        *score_chapters(search, combine, None),
        *error_chapters(final_fit),
        *explanation_chapters(explanation),
        *diagnostics_chapters(diagnostics),
        data_chapter(read, problem),
    ]
    return render_page("", chapters)


def _store(folder, read, final_fit, intervals, background, reference) -> Path:
    parts = {"conformal": intervals, "background": background, "reference": reference}
    model = Model(read.schema, TargetModel(final_fit.ensemble, final_fit.score, **parts))
    write_model(model, read.frame, folder / "model")
    return folder / "model"


def _monitor(load, batch) -> Any:
    labels = known_labels(batch, load.target)
    return monitor_batch(load.main.reference, load.predictor, load.target, batch.frame, labels)


# Each parameter names the stage, or the attribute of `Stages`, that it is given.
STAGES: dict[str, Callable[..., Any]] = {
    "read": lambda data: read_table(data),
    "problem": lambda read: build_problem(read, TargetSettings(target=TARGET)),
    "contract": lambda read: validate_table(learn_contract(read, TARGET), read, read.frame.columns),
    "folds": lambda problem: plan_folds(problem, FoldSettings()).folds,
    "leaks": lambda problem, folds: detect_leakage(problem, folds),
    "curve": lambda problem, folds: learning_curve(problem, folds),
    "search": lambda problem, folds, settings: engine.search(
        problem, folds, settings, InlinePool()
    ),
    "combine": lambda search: engine.combine(search),
    "final_fit": lambda search, combine: engine.refit(search, combine, InlinePool()),
    "intervals": lambda final_fit: calibrate_conformal(final_fit, 0),
    "background": lambda final_fit: fit_shapley_background(final_fit, 0),
    "explanation": lambda final_fit: explain(final_fit, 0, thorough=False),
    "diagnostics": lambda problem, folds, final_fit: diagnose(
        problem, folds, InferenceSettings(), (final_fit.scored, final_fit.held_out)
    ),
    "reference": lambda final_fit, explanation: build_reference(
        final_fit, explanation.importance, 0, []
    ),
    "slices": lambda final_fit, reference: worst_slices(final_fit, 0, reference.importance),
    "report": _report,
    "store": _store,
    "load": lambda store: read_model(store),
    "predict_one": lambda load, rows: load.predict(rows[:1]),
    "predict_all": lambda load, later: load.predict(later),
    "reasons": lambda load, rows: load.predict(rows[:100], interval=0.9, reasons=3),
    "batch": lambda later, read: read_table(later, schema=read.schema),
    "monitor": _monitor,
    "check": lambda data: check_table(data, CheckSettings(target=TARGET)),
    "diagnose": lambda problem, folds: diagnose(
        problem, folds, InferenceSettings(), cross_fit(problem, folds, 0), thorough=True
    ),
    "drift": lambda read, batch: compare_tables(read.frame, batch.frame, identifiers=["id"]),
    "cluster": lambda problem: find_clusters(problem.features, ClusterSearchSettings()),
    "rules": lambda read: mine_rules(baskets_of(read, BasketSettings()), RuleSearchSettings()),
}


def markdown(table: pd.DataFrame, corner: str) -> str:
    lines = [[corner, *table.columns], ["---", *["---:"] * table.shape[1]]]
    lines += [[name, *cells] for name, cells in zip(table.index, table.to_numpy(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def measure(
    shapes: dict[str, Shape],
    only: Sequence[str] = (),
    models: Sequence[str] = ("linear", "boosting:shallow"),
    profile: bool = False,
) -> pd.DataFrame:
    settle_environment()
    for library in LIBRARIES:
        import_module(library)
    names, seconds = list(only or STAGES), {}
    for title, shape in shapes.items():
        with tempfile.TemporaryDirectory() as folder, one_thread():
            stages = Stages(shape, Path(folder), models, names if profile else ())
            for name in names:
                getattr(stages, name)
        seconds[title] = stages.seconds
    return pd.DataFrame(seconds).loc[names]


def growth(only: Sequence[str] = ()) -> str:
    seconds = measure(GROWTH, only)
    base = seconds.pop("base")
    table = seconds.div(base, axis=0).map("{:.1f}x".format)
    table.insert(0, f"seconds at {GROWTH['base']}", base.map("{:.2f}".format))
    return markdown(table, "stage")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=[*SHAPES, *GROWTH])
    parser.add_argument("--only", nargs="+", choices=list(STAGES), default=())
    parser.add_argument("--models", nargs="*", default=("linear", "boosting:shallow"))
    parser.add_argument("--profile", action="store_true")
    given = parser.parse_args()
    if given.tables:
        chosen = {name: (SHAPES | GROWTH)[name] for name in given.tables}
        found = measure(chosen, given.only, given.models, given.profile)
        print(markdown(found.map("{:.2f}".format), "stage"))
    else:
        print(growth(given.only))
