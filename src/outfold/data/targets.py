"""From a table to what is to be learnt: the task, the classes, the weights and the features."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.problem import Problem, Target
from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.problem_types.counts import Deviance
from outfold.core.problem_types.regression import REGRESSION
from outfold.core.settings.data import ColumnSettings, TargetSettings
from outfold.data.classes import class_findings, class_positions, find_classes, infer_problem_type
from outfold.data.counts import (
    check_domain,
    find_events,
    fitting_deviance,
    no_exposure_findings,
    read_exposure,
    suggested_deviance,
)
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.schema import ColumnFormat
from outfold.data.table import Table
from outfold.data.uninformative_columns import (
    DROPPED,
    drop_and_keep,
    left_out_findings,
    uninformative_columns,
)

# Fewer rows cannot be split into folds that both train and score a model.
MIN_ROWS = 10


def build_problem(table: Table, settings: TargetSettings, reserved: Iterable[str] = ()) -> Problem:
    """The rows that have a target. `reserved` columns are context, and never features."""
    name = table.find(settings.target, "--target")
    weight = table.find(settings.weight, "--weight") if settings.weight else None
    exposure = table.find(settings.exposure, "--exposure") if settings.exposure else None
    drop, _ = drop_and_keep(table, settings)
    aside = {table.find(each, "A setting"): "used to plan the folds" for each in reserved}
    if weight:
        aside[weight] = "row weights"
    if exposure:
        if exposure == weight or exposure in drop:
            raise InputError(f"{exposure!r} is the exposure, so leave it out of weight and drop.")
        aside[exposure] = "exposure"
    if name in drop or name in aside:
        raise InputError(f"{name!r} is the target, so no other setting can name it.")
    table.require([name])

    weights = _weights(table, weight)
    labelled = table.frame[name].notna().to_numpy()
    exposures = read_exposure(table, exposure) if exposure else np.ones(len(table))
    weighted = labelled & (weights > 0)
    kept = weighted & (exposures > 0)
    if (count := int(kept.sum())) < MIN_ROWS:
        share = counted(count, "row") if kept.all() else f"{count} of its {len(table):,} rows"
        usable = f"{name!r} and some {exposure!r}" if exposure else repr(name)
        raise InputError(
            f"{table.name} has {share} with a usable {usable}. Learning and scoring need at least "
            f"{MIN_ROWS} rows, and two or more of each class."
        )
    frame = table.frame if kept.all() else table.frame[kept].reset_index(drop=True)
    target, y, told = _coded_target(table, frame[name], settings)
    target = replace(target, exposure=exposure) if exposure else target
    y, weights = target.per_exposure(frame, y)[0], weights * exposures

    features, reasons, dropped = _features(table, frame.drop(columns=name), settings, aside)
    rows = np.flatnonzero(kept) + 1
    findings = (
        *_rows_left_out("missing_target", ~labelled, name, "no usable value"),
        *_rows_left_out("no_weight", labelled & ~weighted, weight, "a weight of zero, or none,"),
        *no_exposure_findings(target, weighted & ~kept, table.frame[name]),
        *told,
        *class_findings(target, y, rows),
        *left_out_findings(reasons),
    )
    weights, context = weights[kept] / weights[kept].mean(), frame[[*reasons, *aside]]
    return Problem(features, y, target, weights, rows, context, dropped, findings)


def informative_features(
    table: Table, settings: ColumnSettings
) -> tuple[pd.DataFrame, dict[str, str]]:
    """For work without a target: the features, and why each other column was left out."""
    features, _, dropped = _features(table, table.frame, settings, {})
    return features, dropped


def _features(
    table: Table, frame: pd.DataFrame, settings: ColumnSettings, aside: dict[str, str]
) -> tuple[pd.DataFrame, dict[str, str], dict[str, str]]:
    """The features, the reasons against uninformative columns, and those against all others."""
    drop, keep = drop_and_keep(table, settings)
    candidates = frame.drop(columns=list({*drop, *aside}))
    reasons = uninformative_columns(table, candidates, keep)
    dropped = reasons | aside | dict.fromkeys(drop, DROPPED)
    if len(reasons) == candidates.shape[1]:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(dropped.items())[:6])
        remedy = ", or use one with --keep" if "identifier" in dropped.values() else ""
        raise InputError(
            f"No column is left to learn from{f' ({why})' if why else ''}. Add columns that "
            f"describe each row{remedy}. If the columns were not told apart, set --separator."
        )
    return candidates.drop(columns=list(reasons)), reasons, dropped


def code_labels(table: Table, target: Target) -> tuple[Ints, Floats]:
    """The positions of a later batch's rows that have a known label, and those labels, coded.

    They are totals, which `Target.per_exposure` makes comparable with predictions.
    """
    if target.name not in table.frame:
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64 if target.classes else float)
    table.require([target.name])
    column = table.frame[target.name]
    if target.classes:
        y = class_positions(column, target.classes)
        positions = np.flatnonzero(y >= 0)
    else:
        y = coded_numbers(column, target)
        positions = np.flatnonzero(~np.isnan(y))
    return positions, y[positions]


def coded_numbers(column: pd.Series, target: Target) -> Floats:
    """The labels of a target without classes, and NaN where there is none."""
    if target.events:
        return np.append([0.0, 1.0], np.nan)[class_positions(column, target.events)]
    y = _numbers(column, target.name)
    if target.exposure and target.deviance and target.deviance.power == 2:
        # A policy without a claim has no cost per claim, and training left out its like.
        y = np.where(y == 0, np.nan, y)
    check_domain(y, target)
    return y


def numeric_target(name: str, y: Floats, task: str, power: float | None = None) -> Target:
    target = Target(name, task, non_negative=bool(y.min() >= 0), power=power)
    check_domain(y, target)
    return target


def _coded_target(
    table: Table, column: pd.Series, settings: TargetSettings
) -> tuple[Target, Floats, tuple[Finding, ...]]:
    name = str(column.name)
    if (column == column.iloc[0]).all():
        raise InputError(
            f"The target {name!r} has only one value, {str(column.iloc[0]).removesuffix('.0')!r}. "
            "Learning needs rows of at least two classes, or numbers that vary."
        )
    form = table.schema.columns[name]
    named = PROBLEM_TYPES.get(settings.task or "")
    if settings.exposure or (named and isinstance(named.loss, Deviance)):
        return _count_target(column, form, settings)
    kind, told = (named, ()) if named else infer_problem_type(column, form)
    # Counts that reach only 3 or so are guessed to be classes, and deserve the hint too.
    if not named and (kind is REGRESSION or told):
        told = (*told, *suggested_deviance(name, _numbers(column, name)))
    if kind.has_classes:
        return *find_classes(column, form, kind, settings.positive), told
    if settings.positive is not None:
        raise InputError(f"--positive needs two classes, but {name!r} is a {kind.name} target.")
    y = _numbers(column, name)
    return numeric_target(name, y, kind.name), y, told


def _count_target(
    column: pd.Series, form: ColumnFormat, settings: TargetSettings
) -> tuple[Target, Floats, tuple[Finding, ...]]:
    """With an exposure and no deviance named, the one that suits the values."""
    name = str(column.name)
    events, told = find_events(column, form, settings.positive, bool(settings.exposure))
    y = coded_numbers(column, Target(name, REGRESSION.name, events=events))
    kind = PROBLEM_TYPES.get(settings.task or "")
    if kind is None or not isinstance(kind.loss, Deviance):
        kind = fitting_deviance(y)
        message = f"{name!r} is taken as {kind.holds}, and fitted by {kind.loss.label}."
        told = told or [Finding("task_guessed", "passed", message, (name,))]
    target = numeric_target(name, y, kind.name, settings.tweedie_power)
    return replace(target, events=events), y, tuple(told)


def _numbers(column: pd.Series, name: str) -> Floats:
    values = column if column.dtype == float else pd.to_numeric(column.astype("str"), "coerce")
    if (words := column[column.notna() & ~np.isfinite(values)]).size:
        raise InputError(
            f"The target {name!r} must hold numbers here, but holds {str(words.iloc[0])!r}. "
            "Correct it, name it with --missing, or choose another --task."
        )
    return values.to_numpy(dtype=float, copy=True)


def _weights(table: Table, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(table))
    column = table.frame[name]
    if column.dtype != float:
        raise InputError(f"The weights in {name!r} must be numbers, but it holds other values.")
    if (negative := np.flatnonzero(column < 0)).size:
        raise InputError(
            f"The weight in {name!r} is negative in row {negative[0] + 1:,}. Weights must be zero "
            "or more."
        )
    return column.fillna(0).to_numpy()


def _rows_left_out(code: str, chosen: Ints, name: str | None, why: str) -> tuple[Finding, ...]:
    rows = np.flatnonzero(chosen) + 1
    if name is None or not len(rows):
        return ()
    message = f"{counted(len(rows), 'row')} with {why} in {name!r} left out."
    return (Finding(code, "warned", message, (name,), tuple(rows[:MAX_ROWS].tolist()), len(rows)),)
