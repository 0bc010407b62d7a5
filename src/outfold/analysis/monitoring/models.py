"""Monitoring any kind of predictor, against the reference of the part that predicts the batch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.realised_loss import Measurement
from outfold.analysis.monitoring.verdict import Monitoring, monitor_batch
from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.core.settings.analysis import VerdictSettings
from outfold.data.table import Table

# A batch is compared with a part's own reference if that part predicts this share of it.
_MOSTLY = 0.9


def reference_of(predictor: ServedPredictor, name: str = MAIN) -> tuple[Reference, Target]:
    part = predictor.parts.get(name)
    if part is None or part.reference is None:
        raise InputError(
            "A model of clusters or of a ranking has no score to monitor. Compare its training "
            "table with the batch instead: outfold drift SOURCE TARGET."
        )
    return part.reference, part.target


def monitor_model(
    predictor: ServedPredictor,
    frame: pd.DataFrame,
    y: Floats,
    settings: VerdictSettings,
    batch_number: int = 1,
    size: int | None = None,
    earlier: Sequence[Measurement] = (),
    elapsed: Collection[str] = (),
) -> Monitoring:
    """Rows are predicted as `predict` does. `y` is NaN for a row without a label."""
    routes, claims = predictor.route(frame), None
    name, rows = max(routes.items(), key=lambda route: len(route[1]))
    if name != MAIN and len(rows) >= _MOSTLY * len(frame) and predictor.parts[name].reference:
        frame = frame.take(rows)
    else:
        name, rows = MAIN, np.arange(len(frame))
        claims = _claims(predictor, routes, len(frame)) if len(routes) > 1 else None
    reference, target = reference_of(predictor, name)
    given = frame, y[rows], settings, batch_number, size, earlier, claims, elapsed
    found = monitor_batch(reference, predictor, target, *given)
    return replace(found, rows=rows[found.rows], part=name)


def _claims(predictor: ServedPredictor, routes: Mapping[str, Ints], count: int) -> Floats:
    claims = np.empty(count)
    for name, rows in routes.items():
        part = predictor.parts[name]
        claims[rows] = (part.reference or part).score.value
    return claims


def holds_only_labels(predictor: ServedPredictor, table: Table, ids: Collection[str]) -> bool:
    """Whether it has the target but hardly any features, as opposed to lacking some of them."""
    reference, target = reference_of(predictor)
    given, features = set(table.frame) - set(ids), set(reference.records.bins)
    few = not given & set(predictor.columns) and len(given & features) <= len(features) / 4
    return target.name in given and few


def unreadable_columns(predictor: ServedPredictor, table: Table) -> list[str]:
    return [name for name in predictor.columns if name not in table.frame or name in table.faults]


def unscorable_finding(absent: Sequence[str]) -> Finding:
    message = (
        f"Unknown: the model cannot score this batch without {listing(absent)}. Add what is "
        "missing, or train a model without it."
    )
    return Finding("unknown", "warned", message, tuple(absent))
