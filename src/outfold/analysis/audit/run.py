"""Auditing out-of-fold predictions or a batch, with Holm's correction over all comparisons."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from outfold.analysis.audit.estimates import estimates
from outfold.analysis.audit.groups import MIN_ROWS, MIN_UNITS, audit_groups
from outfold.analysis.audit.measures import Gap, measures_of
from outfold.analysis.audit.plan import AuditPlan
from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.metrics import decide
from outfold.core.problem import Target
from outfold.core.rounding import number, percent
from outfold.core.stats import sample_positions
from outfold.data.structure.groups import group_codes
from outfold.data.table import Table

if TYPE_CHECKING:
    from outfold.learn.trained import TrainingResult

# The chance that an audit without any true gap raises a finding, over all columns and measures.
FALSE_ALARMS = 0.05
_MAX_BATCH_ROWS = 200_000  # bounds the time that a batch takes to predict
_TIME_BLOCKS = 40  # few enough to be nearly independent, and enough for a variance
_MAX_NAMED = 3  # gaps in one message
_SUBJECTS = {"error_gap": "error or calibration", "selection_gap": "what the model predicts"}


@dataclass(frozen=True)
class Audit:
    # A row for each column, group and measure.
    table: pd.DataFrame
    findings: tuple[Finding, ...]
    # The audited columns that the model reads.
    features: tuple[str, ...] = ()


def audited_columns(table: Table, names: tuple[str, ...], target: Target) -> tuple[str, ...]:
    found = tuple(dict.fromkeys(table.find(name, "--audit") for name in names))
    if target.name in found:
        raise InputError(f"{target.name!r} is the target. Give --audit a column of groups.")
    if found and not target.type.supports("model_review"):
        raise InputError(f"A {target.task} has no errors or rates to audit. Leave out --audit.")
    return found


def audit_training(trained: "TrainingResult", table: Table, names: tuple[str, ...]) -> Audit:
    problem, scored = trained.problem, trained.scored
    return audit(
        {name: table.frame[name].take(problem.rows[scored] - 1) for name in names},
        problem.target,
        problem.y[scored].astype(float),
        trained.held_out,
        decide(trained.held_out, trained.metric.payoff),
        problem.weights[scored],
        trained.folds.units[scored],
        tuple(name for name in names if name in trained.ensemble.columns),
    )


def audit_batch(
    predictor: ServedPredictor, plan: AuditPlan, frame: pd.DataFrame, y: Floats, seed: int
) -> Audit:
    """`y` is NaN for a row without a label. The plan's columns are used if the batch has them."""
    target, rows = predictor.parts[MAIN].target, sample_positions(len(frame), _MAX_BATCH_ROWS, seed)
    frame = frame.take(rows).reset_index(drop=True)
    y, weights = target.per_exposure(frame, y[rows])
    if plan.weight in frame and frame[plan.weight].dtype.kind == "f":
        weights = weights * frame[plan.weight].fillna(0).clip(lower=0).to_numpy()
    predictions, decided = predictor.predict(frame), np.zeros(len(frame), int)
    for name, routed in predictor.route(frame).items():
        decided[routed] = decide(predictions[routed], predictor.parts[name].recipe.payoff)
    columns = {name: frame[name] for name in plan.columns if name in frame}
    features = tuple(name for name in columns if name in predictor.columns)
    units = _batch_units(plan, frame)
    found = audit(columns, target, y, predictions, decided, weights, units, features)
    absent = [
        Finding(code, "not_run", f"The batch has no column {name!r} to audit.", (name,))
        for name in plan.columns
        for code in get_args(Gap)
        if name not in columns
    ]
    return Audit(found.table, (*found.findings, *absent), features)


def audit(
    columns: Mapping[str, pd.Series],
    target: Target,
    y: Floats,
    predictions: Floats,
    decided: Ints,
    weights: Floats,
    units: Ints,
    features: tuple[str, ...] = (),
) -> Audit:
    measures, records = measures_of(target, y, predictions, decided), []
    for column, values in columns.items():
        names, groups = audit_groups(values, units)
        sizes = np.bincount(groups).tolist()
        for measure in measures:
            about = {"measure": measure.name, "class": measure.of_class, "label": measure.label}
            about |= {"kind": measure.kind, "finding": measure.gap}
            found = estimates(measure, groups, weights, units)
            records += [
                {"column": column, "group": name, "rows": size} | about | asdict(each)
                for name, size, each in zip(names, sizes, found, strict=True)
                if each
            ]
    if not records:
        return Audit(pd.DataFrame(), ())
    table = pd.DataFrame(records)
    table["adjusted_p_value"] = _adjusted(table)
    table["gap"] = table["adjusted_p_value"] < FALSE_ALARMS
    labelled = not np.isnan(y).all()
    findings = (_finding(table, c, code, labelled) for c in columns for code in get_args(Gap))
    return Audit(table, tuple(findings), features)


def _batch_units(plan: AuditPlan, frame: pd.DataFrame) -> Ints:
    if plan.group in frame:
        return group_codes(frame[plan.group])
    if plan.time in frame and frame[plan.time].nunique() >= MIN_UNITS:
        times = group_codes(frame[plan.time], sort=True)
        return times * _TIME_BLOCKS // (times.max() + 1)
    return np.arange(len(frame))


def _adjusted(table: pd.DataFrame) -> pd.Series:
    """Holm's step-down method. Two groups, each against the other, make one comparison."""
    tested = table.dropna(subset="p_value")
    same = tested.groupby(["column", "measure", "class"], dropna=False, sort=False)
    second = (same["group"].transform("size") == 2) & (same.cumcount() == 1)
    second &= np.isclose(tested["p_value"], tested["p_value"].shift(), atol=0)
    ordered = tested["p_value"][~second].sort_values(kind="stable")
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(tested.index).ffill()


def _finding(table: pd.DataFrame, column: str, code: Gap, labelled: bool) -> Finding:
    tested = table[(table["column"] == column) & (table["finding"] == code)]
    tested = tested.dropna(subset="adjusted_p_value").sort_values("p_value", kind="stable")
    subject, about = _SUBJECTS[code], (column,)
    if not len(tested):
        reason = (
            f"needs two groups of {MIN_ROWS} rows or more, which do not all belong together"
            if labelled or code == "selection_gap"
            else "needs labels"
        )
        return Finding(code, "not_run", f"Auditing {subject} by {column!r} {reason}.", about)
    least, gaps = float(tested["adjusted_p_value"].min()), tested[tested["gap"]]
    if not len(gaps):
        message = (
            f"The groups of {column!r} differ in {subject} by no more than chance. The intervals "
            "show how large a gap could still be."
        )
        return Finding(code, "passed", message, about, value=least, threshold=FALSE_ALARMS)
    gaps = gaps.sort_values(["adjusted_p_value", "rows"]).drop_duplicates(["measure", "class"])
    details = "; ".join(map(_gap_text, gaps[:_MAX_NAMED].to_dict("records")))
    advice = (
        "Judge whether the model is fit for those groups."
        if code == "error_gap"
        else "Judge whether the groups' actual outcomes justify that."
    )
    message = f"The groups of {column!r} differ in {subject} beyond chance: {details}. {advice}"
    return Finding(code, "warned", message, about, value=least, threshold=FALSE_ALARMS)


def _gap_text(row: Mapping) -> str:
    text = percent if row["kind"] == "share" else number
    of_class = "" if pd.isna(row["class"]) else f" of {row['class']!r}"
    return (
        f"{row['label']}{of_class} is {text(row['value'])} for {listing([row['group']])} and "
        f"{text(row['others'])} for the rest"
    )
