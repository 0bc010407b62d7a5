"""How often `outlier` is raised on clean tables, and how long the lists are on real ones.

python benchmarks/outliers.py clean | planted | real
"""

import sys
import time

import numpy as np
import pandas as pd
from tables import TUNING

from outfold.analysis.diagnostics.cross_fit import cross_fit
from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.analysis.diagnostics.outliers import find_outliers
from outfold.analysis.diagnostics.run import diagnose
from outfold.core.problem import Problem, Target
from outfold.core.settings.analysis import InferenceSettings
from outfold.core.settings.data import TargetSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn.resampling.plan import make_folds
from outfold.report.chapters.diagnostics import diagnostics_chapters

RUNS = {100: 200, 1_000: 100, 10_000: 50, 100_000: 30}


def gaussian(rows: int, columns: int, classes: bool, seed: int) -> Problem:
    random = np.random.default_rng([seed, rows, columns])
    X = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    y = X @ random.normal(size=columns) / np.sqrt(columns) + random.normal(size=rows)
    frame = pd.DataFrame(X).add_prefix("x")
    if classes:
        return Problem.of(frame, (y > 0).astype(int), Target("y", "binary", (0, 1), 1))
    return Problem.of(frame, y, Target("y", "regression"))


def flagged(problem: Problem) -> set[int]:
    design = build_design(problem, np.arange(len(problem)), 80, 0)
    return {flag.position for flag in find_outliers(problem, design, None, 0).flags}


def clean() -> None:
    for rows, runs in RUNS.items():
        for columns in (5, 20) if rows < 100_000 else (5,):
            for classes in (False, True):
                raised = [bool(flagged(gaussian(rows, columns, classes, s))) for s in range(runs)]
                kind = "classes" if classes else "numbers"
                print(f"{rows:>7} x {columns:<2} {kind}: raised in {sum(raised)} of {runs}")


def planted() -> None:
    """A clump of rows, remote in two features, whose targets ignore the relation."""
    for rows in (100, 2_000):
        for share in (0.02, 0.1, 0.25):
            found = []
            for seed in range(20):
                problem, bad = gaussian(rows, 5, False, seed), int(share * rows)
                problem.features.iloc[:bad, :2] += 8
                problem.y[:bad] += 25
                hits = np.array(list(flagged(problem)))
                found.append((np.sum(hits < bad) / bad, np.sum(hits >= bad)))
            recall, wrong = np.mean(found, axis=0)
            print(f"{rows} rows, {share:.0%} bad: {recall:.0%} found, {wrong:.1f} others flagged")


def real() -> None:
    for table in TUNING:
        data = read_table(table.files()[0])
        problem = build_problem(data, TargetSettings(target=table.target))
        folds = make_folds(problem)
        held_out = cross_fit(problem, folds, 0)
        for thorough in (False, True):
            start = time.process_time()
            diagnosis = diagnose(problem, folds, InferenceSettings(), held_out, thorough)
            chapters = diagnostics_chapters(diagnosis)
            seconds = time.process_time() - start
            lists = {
                f.code: len(f.rows) for chapter in chapters for f in chapter.findings if f.rows
            }
            print(f"{table.item} {'diagnose' if thorough else 'train'}: {seconds:.2f} s CPU", lists)


if __name__ == "__main__":
    {"clean": clean, "planted": planted, "real": real}[sys.argv[1]]()
