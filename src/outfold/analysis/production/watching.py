"""A stored model's verdict on a batch, with whatever labels are known for it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.monitoring.delayed_labels import (
    NO_ID,
    Labels,
    StoredBatch,
    id_digests,
    keyed_labels,
    repeated,
)
from outfold.analysis.monitoring.verdict import Monitoring, monitor_batch
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.core.settings.drift import HarmSettings
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.serving.model import Model
from outfold.serving.routing import Routed, in_period

# With this share of its rows in the training period, a batch is one of that period.
_MOSTLY = 0.9


@dataclass(frozen=True)
class Keys:
    """What labels are joined to a batch's rows by."""

    column: str
    ids: Ints
    # Rows that share their identifier, and so count as having none.
    repeated: int


def yardstick_of(model: Model, same_period: bool = False) -> tuple[Reference, Target]:
    part = model.same_period[1] if same_period and model.same_period else model
    if part.reference is None or part.target is None:
        raise InputError(
            "A model of clusters or of a ranking has no score to monitor. Compare its training "
            "table with the batch instead: outfold drift SOURCE TARGET."
        )
    return part.reference, part.target


def judge(
    model: Model,
    frame: pd.DataFrame,
    y: Floats,
    settings: HarmSettings,
    number: int = 1,
    size: int | None = None,
) -> Monitoring:
    """Rows are predicted as `predict` does. `y` is NaN for a row without a label."""
    rows = in_period(model, frame)
    has_own = model.same_period is not None and model.same_period[1].reference is not None
    # The score for later rows is often far worse, and would hide harm to rows from the period.
    if not (within := has_own and len(rows) >= _MOSTLY * len(frame)):
        rows = np.arange(len(frame))
    reference, target = yardstick_of(model, within)
    chosen, labels = frame.take(rows) if within else frame, (np.arange(len(rows)), y[rows])
    found = monitor_batch(reference, Routed(model), target, chosen, labels, settings, number, size)
    return replace(found, rows=rows[found.rows], same_period=within)


def holds_only_labels(model: Model, table: Table, id_column: str | None) -> bool:
    """Whether it has the target but hardly any features, as opposed to lacking some of them."""
    reference, target = yardstick_of(model)
    given, features = set(table.frame) - {id_column}, set(reference.records.bins)
    few = not given & set(model.columns) and len(given & features) <= len(features) / 4
    return target.name in given and few


def unreadable_columns(model: Model, table: Table) -> list[str]:
    return [name for name in model.columns if name not in table.frame or name in table.faults]


def keys_of(model: Model, batch: Batch, named: str | None) -> Keys | None:
    """By the named column, or else by the only identifier that never repeats."""
    others = batch.identifiers - {*model.columns, yardstick_of(model)[1].name}
    found = []
    for name in [batch.table.find(named, "--id")] if named else others:
        ids = id_digests(batch.table.raw(name))
        shared = repeated(ids)
        if named or not shared.any():
            found.append(Keys(name, np.where(shared, NO_ID, ids), int(shared.sum())))
    return found[0] if len(found) == 1 else None


def known_labels(
    table: Table,
    target: Target,
    keys: Keys | None = None,
    before: StoredBatch | None = None,
    labels: Table | None = None,
) -> Floats:
    """A table of labels overrules the batch's own, and those overrule any that came before."""
    y = before.labels.of(keys.ids) if before and keys else np.full(len(table), np.nan)
    positions, own = code_labels(table, target)
    y[positions] = own
    if labels is None:
        return y
    if keys is None:
        raise InputError("Name the column that joins the labels to the batch with --id.")
    given = labels_in(labels, keys.column, target).of(keys.ids)
    if np.isnan(given).all():
        raise InputError(
            f"No {keys.column!r} in {labels.name} names one row of {table.name}. Check that these "
            "are its labels, and that --id is a column that does not repeat."
        )
    return np.where(np.isnan(given), y, given)


def labels_in(table: Table, id_column: str, target: Target) -> Labels:
    positions, y = code_labels(table, target)
    if not len(y):
        raise InputError(
            f"{table.name} has no column {target.name!r} with labels that the model knows."
        )
    return keyed_labels(table.raw(id_column).take(positions), y)
