"""Runs every diagnostic of a table, within the limits of `train` or of `diagnose`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.analysis.diagnostics.glm import GlmSummary, RowDependence, WorkLimits, summarise_glm
from outfold.analysis.diagnostics.label_errors import find_label_errors
from outfold.analysis.diagnostics.missingness import analyse_missingness
from outfold.analysis.diagnostics.outliers import MIN_ROWS, find_outliers
from outfold.analysis.diagnostics.relevance import irrelevant_codes
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.analysis.diagnostics.terms import MAX_LEVELS
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem, Target
from outfold.core.settings.analysis import InferenceSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.times import as_times
from outfold.learn.resampling.folds import Folds

_MIN_CLASS_ROWS = 5  # a smaller class gets no GLM
# `train` must spend only a small share of its time here, and `diagnose` does nothing else.
_QUICK = WorkLimits(terms=80, cells=2_000_000, nonlinearity_rows=3_000, imputations=5, contrasts=1)
_THOROUGH = WorkLimits(
    terms=300, cells=32_000_000, nonlinearity_rows=20_000, imputations=20, contrasts=4
)


def diagnose(
    problem: Problem,
    folds: Folds,
    settings: InferenceSettings,
    held_out: tuple[Ints, Floats] | None = None,
    thorough: bool = False,
) -> Diagnosis:
    """`held_out` is the positions that have an out-of-fold prediction, and those predictions."""
    found = _search(problem, folds, settings, held_out, _THOROUGH if thorough else _QUICK)
    if thorough:
        return replace(found, thorough=True)
    irrelevant = irrelevant_codes(found, problem, held_out, dependent=folds.kind != "random")
    return replace(found, irrelevant=irrelevant)


def _search(
    problem: Problem,
    folds: Folds,
    settings: InferenceSettings,
    held_out: tuple[Ints, Floats] | None,
    limits: WorkLimits,
) -> Diagnosis:
    target, seed, total = problem.target, settings.seed, len(problem)
    label_errors, skipped = None, []
    if target.classes and held_out is not None:
        label_errors = find_label_errors(problem, *held_out)
    elif target.classes:
        skipped += _not_run("There are no out-of-fold predictions to judge labels by.", "mislabel")
    searched = _rows_to_search(problem, limits, seed)
    if len(searched) < MIN_ROWS or not problem.features.shape[1]:
        reason = f"This check needs {MIN_ROWS} rows and a feature."
        skipped += _not_run(reason, "outlier", "influential", "nonlinearity")
        return Diagnosis(problem.rows, total, label_errors, skipped)
    predicted = None
    if held_out is not None and not target.classes:
        predicted = np.full(len(problem), np.nan)
        predicted[held_out[0]] = held_out[1][:, 0]
        predicted = predicted[searched]
    dependence = _dependence(problem, folds).take(searched)
    if len(searched) < len(problem):
        problem = problem.take(searched)
    units = np.arange(len(problem)) if dependence.units is None else dependence.units
    design = build_design(problem, units, limits.terms, seed)
    outliers = find_outliers(problem, design, predicted, seed)
    masks = outliers.masks(len(problem))
    if pairwise := bool(target.classes) and target.positive is None:
        fitted = [
            summarise_glm(
                pair,
                build_design(pair, units[positions], limits.terms, seed),
                dependence.take(positions),
                masks.take(positions),
                settings,
                limits,
            )
            for positions, pair in _pairs(problem, limits.contrasts)
        ]
    else:
        fitted = [summarise_glm(problem, design, dependence, masks, settings, limits)]
    glms = tuple(each for each in fitted if isinstance(each, GlmSummary))
    if not glms:
        reason = str(fitted[0]) if fitted else "No two classes have enough rows for a model."
        skipped += _not_run(reason, "influential", "nonlinearity")
    missing = analyse_missingness(problem, design)
    return Diagnosis(problem.rows, total, label_errors, skipped, missing, outliers, glms, pairwise)


def _not_run(reason: str, *codes: str) -> list[Finding]:
    return [Finding(code, "not_run", reason) for code in codes]


def _rows_to_search(problem: Problem, limits: WorkLimits, seed: int) -> Ints:
    """The rows that carry weight, or as many of them as the limits allow."""
    width = sum(
        min(len(dtype.categories), MAX_LEVELS) if isinstance(dtype, pd.CategoricalDtype) else 1
        for dtype in problem.features.dtypes
    )
    most = limits.cells // max(min(width, limits.terms), problem.features.shape[1] // 4, 10)
    positions = np.flatnonzero(problem.weights > 0)
    return positions[sample_positions(len(positions), most, seed)]


def _dependence(problem: Problem, folds: Folds) -> RowDependence:
    units = None if folds.kind == "random" else folds.units
    name = folds.time_column
    for frame in (problem.features, problem.context):
        if name in frame.columns and (times := as_times(frame[name])) is not None:
            if folds.kind == "group_time":
                times = np.argsort(np.lexsort((times, folds.units)))
            return RowDependence(units, times, f"the order of {name}")
    return RowDependence(units, problem.rows, "the table's order")


def _pairs(problem: Problem, count: int) -> Iterator[tuple[Ints, Problem]]:
    """Commoner classes, each with the commonest. Their logistic fits estimate a multinomial one."""
    sizes = np.bincount(problem.y)
    base, *others = np.argsort(-sizes, kind="stable")[: count + 1]
    for other in others:
        if sizes[other] >= _MIN_CLASS_ROWS:
            positions = np.flatnonzero((problem.y == base) | (problem.y == other))
            classes = (problem.target.classes[base], problem.target.classes[other])
            pair = problem.take(positions)
            target = Target(problem.target.name, "binary", classes, 1)
            yield positions, replace(pair, y=(pair.y == other).astype(int), target=target)
