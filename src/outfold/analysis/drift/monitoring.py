"""Can the model still be trusted on this batch?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.comparison import ColumnDrift, Comparison, compare, order_matters
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.estimation import Estimate, ScoredBatch, estimate_score
from outfold.analysis.drift.labels import Outcome, judge_labels
from outfold.analysis.drift.reference import Reference
from outfold.analysis.drift.reliance import relevant_columns, restore
from outfold.analysis.drift.sampling import enough_rows
from outfold.analysis.drift.sketch import UNNAMED, Scale, Sketch, as_numbers, code_frame
from outfold.analysis.drift.time_columns import find_batch_time_columns, time_order
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.metrics import Score
from outfold.core.problem import Predictor, Target
from outfold.core.settings.drift import HarmSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.duplicates import stacked_duplicate_sets
from outfold.data.structure.groups import stacked_group_codes

Verdict = Literal["none", "harmless", "harmful", "unknown"]

# How a batch's chance of a false alarm is shared among the kinds of test.
_COLUMNS_SHARE, _ESTIMATE_SHARE, _LABELS_SHARE = 0.6, 0.1, 0.3
# The training rows cannot speak for a batch with this share of its rows:
_OUTSIDE = 0.25  # past their range or levels, in one column;
_WILD = 0.02  # more than three standard deviations past their range;
_UNMATCHED = 0.6  # unlike almost all of them, in the columns together.
# A smaller batch gets a verdict against it only if a test of drift agrees.
_MIN_ROWS = 20


@dataclass(frozen=True)
class Monitoring:
    verdict: Verdict
    # What the verdict would be without the labels.
    foreseen: Verdict
    comparison: Comparison
    training: Score
    estimate: Estimate
    tolerance: float
    importance: dict[str, float]
    # The share of the batch that lies past the training rows, in each column where that is much.
    beyond: dict[str, float]
    # The positions of the rows that were scored, in the order of `scored`.
    rows: Ints
    scored: ScoredBatch
    # Their labels, NaN where there is none.
    y: Floats
    outcome: Outcome | None
    # Which of the model's batches this is, from 1.
    look: int
    # Whether `training` is that of the model for rows from the training period.
    same_period: bool = False


def level_of_look(false_alarms: float, look: int) -> float:
    """One batch's share of the chance of a false alarm. The shares of all batches add up to it."""
    return false_alarms * float(1 / np.log2(look + 1) - 1 / np.log2(look + 2))


def level_of_labels(false_alarms: float, look: int, instalment: int) -> float:
    """A batch's labels may come in parts, and each part is one more look at them."""
    return level_of_look(level_of_look(false_alarms, look) * _LABELS_SHARE, instalment)


def monitor_batch(
    reference: Reference,
    predictor: Predictor,
    target: Target,
    batch: pd.DataFrame,
    labels: tuple[Ints, Floats] | None = None,
    settings: HarmSettings | None = None,
    look: int = 1,
    size: int | None = None,
) -> Monitoring:
    """`batch` is typed as the training features were; `labels` are positions in it, and their y.

    If the batch is a sample, `size` is the length of the whole.
    """
    settings, size = settings or HarmSettings(), size or len(batch)
    if not len(batch):
        raise InputError("The batch has no rows, so there is nothing to judge.")
    level = level_of_look(settings.false_alarms, look)
    y = np.full(len(batch), np.nan)
    if labels is not None:
        y[labels[0]] = labels[1]
    sketch = reference.sketch.select([name for name in reference.sketch.rulers if name in batch])
    rows = sample_positions(
        len(batch), enough_rows(len(sketch.rulers) + target.outputs), settings.seed
    )
    longer = None if sketch.time is None else reference.rows / size
    if sketch.time is not None and sketch.time in batch:
        order, lasts = time_order(batch[sketch.time].take(rows))
        rows, longer = rows[order], sketch.duration / lasts if sketch.duration and lasts else longer
    batch, y = batch.take(rows).reset_index(drop=True), y[rows]

    clocks = find_batch_time_columns(sketch, batch)
    steady = sketch.select([name for name in sketch.rulers if name not in clocks])
    if longer is None and order_matters(steady, batch):
        longer = reference.rows / size
    dependence = _dependence(reference, steady, batch, longer)
    comparison = compare(sketch, batch, dependence, clocks, settings, level * _COLUMNS_SHARE)

    relevant = [name for name in relevant_columns(reference, target) if name in steady.rulers]
    predictions = predictor.predict(batch)
    restored = restore(batch, comparison, relevant, settings.seed)
    scored = ScoredBatch(
        tuple(steady.rulers),
        code_frame(steady.rulers, batch if restored is None else restored),
        tuple(relevant),
        predictions,
        predictions if restored is None else predictor.predict(restored),
        dependence,
    )
    estimate = estimate_score(reference, target, scored, settings.seed)
    beyond = {
        column.name: share
        for column in comparison.columns
        if column.name in relevant
        and column.name not in comparison.skipped
        and (share := _share_beyond(column, batch[column.name]))
    }
    verdict = _verdict(
        comparison, estimate, bool(beyond), settings.tolerance, level * _ESTIMATE_SHARE
    )
    level = level_of_labels(settings.false_alarms, look, 1)
    outcome = judge_labels(reference, target, scored, y, settings, level, estimate)
    return Monitoring(
        verdict_with_labels(verdict, outcome, len(y)),
        verdict,
        comparison,
        reference.score,
        estimate,
        settings.tolerance,
        reference.importance,
        beyond,
        rows,
        scored,
        y,
        outcome,
        look,
    )


def verdict_with_labels(verdict: Verdict, outcome: Outcome | None, rows: int) -> Verdict:
    """Labels overrule an estimate, but only clear a batch if they cover most of it."""
    if outcome is None:
        return verdict
    if outcome.harmful:
        return "harmful"
    if verdict == "none":
        changed = outcome.relation.changed or (
            outcome.shares is not None and outcome.shares.changed
        )
        return "harmless" if changed else "none"
    return "harmless" if outcome.safe and outcome.rows >= rows / 2 else verdict


def _verdict(
    comparison: Comparison, estimate: Estimate, beyond: bool, tolerance: float, level: float
) -> Verdict:
    if beyond or (comparison.shifted and estimate.unmatched >= _UNMATCHED):
        return "unknown"
    # Without a drift alarm to vouch for it, a rise must stand as an alarm of its own.
    needed = -special.ndtri(0.1 if comparison.shifted else level)
    enough = comparison.shifted or comparison.batch_rows >= _MIN_ROWS
    if enough and estimate.rise >= max(tolerance, needed * estimate.error):
        return "harmful"
    return "harmless" if comparison.shifted else "none"


def _dependence(
    reference: Reference, sketch: Sketch, batch: pd.DataFrame, longer: float | None
) -> RowDependence:
    """The reference holds no group's name, so the batch's groups are taken to be new."""
    units, names = reference.units, list(sketch.rulers)
    if reference.group is not None and reference.group in batch:
        groups = stacked_group_codes(batch[reference.group][:0], batch[reference.group])
    else:
        copies = (
            stacked_duplicate_sets(batch[names][:0], batch[names], sketch.codes) if names else None
        )
        clustered = reference.grouped and units.max() + 1 < len(units)
        if copies is None or (clustered and reference.group is not None):
            return RowDependence(units if clustered else None, None, longer)
        units, groups = units if clustered else np.arange(len(units)), copies
    return RowDependence(units, groups + units.max() + 1, longer)


def _share_beyond(column: ColumnDrift, cells: pd.Series) -> float:
    """The share of rows that the training rows cannot speak for, or 0 if it is small."""
    ruler, ours, theirs = column.ruler, column.source_tally, column.batch_tally
    if isinstance(ruler, Scale):
        excess = ruler.excess(as_numbers(cells))
        share, wild = (float(np.mean(excess > margin * ruler.deviation)) for margin in (0.25, 3))
    else:
        share, wild = theirs[UNNAMED] / theirs.sum() - ruler.strangers / ours.sum(), 0
    if column.alarms:
        return float(share) if share >= _OUTSIDE or wild >= _WILD else 0.0
    # A series can wander out of range without any drift, and the model is no less lost there.
    return float(share) if share >= 2 * _OUTSIDE and len(cells) >= _MIN_ROWS else 0.0
