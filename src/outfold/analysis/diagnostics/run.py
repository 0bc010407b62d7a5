"""Every diagnostic of a table, at the depth that `train` or `diagnose` can afford."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.bearing import excuses
from outfold.analysis.diagnostics.design import build_design
from outfold.analysis.diagnostics.labels import Doubts, doubt_labels
from outfold.analysis.diagnostics.missing import Missing, study_gaps
from outfold.analysis.diagnostics.outliers import MIN_ROWS, Outliers, find_outliers
from outfold.analysis.diagnostics.reference import Depth, Reference, Structure, fit_reference
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem, Target
from outfold.core.settings.diagnostics import InferenceSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.times import as_times
from outfold.learn.resampling.folds import Folds

_QUICK = Depth(terms=80, cells=2_000_000, form_rows=3_000, imputations=5, contrasts=1)
_THOROUGH = Depth(terms=300, cells=32_000_000, form_rows=20_000, imputations=20, contrasts=4)


@dataclass(frozen=True)
class Diagnosis:
    target: Target
    # The user's row numbers: all of them, and those searched, which are fewer in a large table.
    all_rows: Ints
    rows: Ints
    missing: Missing | None = None
    outliers: Outliers | None = None
    doubts: Doubts | None = None
    references: tuple[Reference, ...] = ()
    # The checks that could not run.
    skipped: tuple[Finding, ...] = ()
    thorough: bool = False
    # Beside a delivered model: the codes that ask nothing of the reader, and why.
    excused: dict[str, str] = field(default_factory=dict)


def diagnose(
    problem: Problem,
    folds: Folds,
    settings: InferenceSettings,
    held_out: tuple[Ints, Floats] | None = None,
    thorough: bool = False,
) -> Diagnosis:
    """`held_out` is the positions that have an out-of-fold prediction, and those predictions."""
    found = _search(problem, folds, settings, held_out, thorough)
    if thorough:
        return found
    return replace(found, excused=excuses(found, problem, held_out, folds.kind != "random"))


def _search(
    problem: Problem,
    folds: Folds,
    settings: InferenceSettings,
    held_out: tuple[Ints, Floats] | None,
    thorough: bool,
) -> Diagnosis:
    target, seed, all_rows = problem.target, settings.seed, problem.rows
    depth = _THOROUGH if thorough else _QUICK
    doubts, skipped = None, []
    if target.classes and held_out is not None:
        doubts = doubt_labels(problem, *held_out)
    elif target.classes:
        skipped += _not_run("There are no out-of-fold predictions to judge labels by.", "mislabel")
    searched = _rows_to_search(problem, depth, seed)
    if len(searched) < MIN_ROWS or not problem.features.shape[1]:
        reason = f"This check needs {MIN_ROWS} rows and a feature."
        skipped += _not_run(reason, "outlier", "influential", "nonlinearity")
        return Diagnosis(
            target, all_rows, all_rows, doubts=doubts, skipped=tuple(skipped), thorough=thorough
        )
    predicted = None
    if held_out is not None and target.task == "regression":
        predicted = np.full(len(problem), np.nan)
        predicted[held_out[0]] = held_out[1][:, 0]
        predicted = predicted[searched]
    structure = _structure(problem, folds).take(searched)
    if len(searched) < len(problem):
        problem = problem.take(searched)
    units = np.arange(len(problem)) if structure.units is None else structure.units
    design = build_design(problem, units, depth.terms, seed)
    outliers = find_outliers(problem, design, predicted, seed)
    roles = outliers.roles(len(problem))
    if target.task == "multiclass":
        studies = [
            fit_reference(
                pair,
                build_design(pair, units[positions], depth.terms, seed),
                structure.take(positions),
                roles.take(positions),
                settings,
                depth,
            )
            for positions, pair in _pairs(problem, depth.contrasts)
        ]
    else:
        studies = [fit_reference(problem, design, structure, roles, settings, depth)]
    references = tuple(study for study in studies if isinstance(study, Reference))
    if not references:
        reason = str(studies[0]) if studies else "No two classes have enough rows for a model."
        skipped += _not_run(reason, "influential", "nonlinearity")
    missing = study_gaps(problem, design)
    found = missing, outliers, doubts, references
    return Diagnosis(target, all_rows, problem.rows, *found, tuple(skipped), thorough)


def _not_run(reason: str, *codes: str) -> list[Finding]:
    return [Finding(code, "not_run", reason) for code in codes]


def _rows_to_search(problem: Problem, depth: Depth, seed: int) -> Ints:
    """The rows that carry weight, or as many of them as the depth allows."""
    width = sum(
        min(len(dtype.categories), 15) if isinstance(dtype, pd.CategoricalDtype) else 1
        for dtype in problem.features.dtypes
    )
    most = depth.cells // max(min(width, depth.terms), problem.features.shape[1] // 4, 10)
    positions = np.flatnonzero(problem.weights > 0)
    return positions[sample_positions(len(positions), most, seed)]


def _structure(problem: Problem, folds: Folds) -> Structure:
    units = None if folds.kind == "random" else folds.units
    name = folds.time_column
    for frame in (problem.features, problem.context):
        if name in frame.columns and (times := as_times(frame[name])) is not None:
            if folds.kind == "group_time":
                times = np.argsort(np.lexsort((times, folds.units)))
            return Structure(units, times, f"the order of {name}")
    return Structure(units, problem.rows, "the table's order")


def _pairs(problem: Problem, count: int) -> Iterator[tuple[Ints, Problem]]:
    """Commoner classes, each with the commonest. Their logistic fits estimate a multinomial one."""
    sizes = np.bincount(problem.y)
    base, *others = np.argsort(-sizes, kind="stable")[: count + 1]
    for other in others:
        if sizes[other] >= 5:
            positions = np.flatnonzero((problem.y == base) | (problem.y == other))
            classes = (problem.target.classes[base], problem.target.classes[other])
            pair = problem.take(positions)
            target = Target(problem.target.name, "binary", classes, 1)
            yield positions, replace(pair, y=(pair.y == other).astype(int), target=target)
