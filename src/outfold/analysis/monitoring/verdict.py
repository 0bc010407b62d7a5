"""Can the model still be trusted on this batch?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import UNNAMED, BinnedTable, QuantileBins, as_numbers, bin_frame
from outfold.analysis.drift.comparison import (
    ColumnDrift,
    DriftTests,
    order_matters,
    run_drift_tests,
)
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.reference import Reference
from outfold.analysis.drift.sampling import sample_size
from outfold.analysis.drift.time_columns import find_batch_time_columns, time_order
from outfold.analysis.monitoring.concept_drift import LabelTests, run_label_tests
from outfold.analysis.monitoring.counterfactual import relevant_columns, restore
from outfold.analysis.monitoring.expected_score import Estimate, ScoredBatch, estimate_score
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
    unlabelled_verdict: Verdict
    comparison: DriftTests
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
    outcome: LabelTests | None
    # Which of the model's batches this is, from 1.
    number: int
    # Whether `training` is that of the model for rows from the training period.
    same_period: bool = False


def alpha_of_batch(false_alarms: float, number: int) -> float:
    """One batch's share of the chance of a false alarm. The shares of all batches add up to it."""
    return false_alarms * float(1 / np.log2(number + 1) - 1 / np.log2(number + 2))


def alpha_of_labels(false_alarms: float, number: int, instalment: int) -> float:
    """A batch's labels may come in parts, and each part is one more look at them."""
    return alpha_of_batch(alpha_of_batch(false_alarms, number) * _LABELS_SHARE, instalment)


def monitor_batch(
    reference: Reference,
    predictor: Predictor,
    target: Target,
    batch: pd.DataFrame,
    labels: tuple[Ints, Floats] | None = None,
    settings: HarmSettings | None = None,
    number: int = 1,
    size: int | None = None,
) -> Monitoring:
    """`batch` is typed as the training features were; `labels` are positions in it, and their y.

    If the batch is a sample, `size` is the length of the whole.
    """
    settings, size = settings or HarmSettings(), size or len(batch)
    if not len(batch):
        raise InputError("The batch has no rows, so there is nothing to judge.")
    level = alpha_of_batch(settings.false_alarms, number)
    y = np.full(len(batch), np.nan)
    if labels is not None:
        y[labels[0]] = labels[1]
    records = reference.records.select([name for name in reference.records.bins if name in batch])
    rows = sample_positions(
        len(batch), sample_size(len(records.bins) + target.outputs), settings.seed
    )
    duration_ratio = None if records.time is None else reference.rows / size
    if records.time is not None and records.time in batch:
        order, lasts = time_order(batch[records.time].take(rows))
        rows, duration_ratio = (
            rows[order],
            records.duration / lasts if records.duration and lasts else duration_ratio,
        )
    batch, y = batch.take(rows).reset_index(drop=True), y[rows]

    time_columns = find_batch_time_columns(records, batch)
    steady = records.select([name for name in records.bins if name not in time_columns])
    if duration_ratio is None and order_matters(steady, batch):
        duration_ratio = reference.rows / size
    dependence = _dependence(reference, steady, batch, duration_ratio)
    comparison = run_drift_tests(
        records, batch, dependence, time_columns, settings, level * _COLUMNS_SHARE
    )

    relevant = [name for name in relevant_columns(reference, target) if name in steady.bins]
    predictions = predictor.predict(batch)
    restored = restore(batch, comparison, relevant, settings.seed)
    scored = ScoredBatch(
        tuple(steady.bins),
        bin_frame(steady.bins, batch if restored is None else restored),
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
    level = alpha_of_labels(settings.false_alarms, number, 1)
    outcome = run_label_tests(reference, target, scored, y, settings, level, estimate)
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
        number,
    )


def verdict_with_labels(verdict: Verdict, outcome: LabelTests | None, rows: int) -> Verdict:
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
    comparison: DriftTests, estimate: Estimate, beyond: bool, tolerance: float, level: float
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
    reference: Reference, records: BinnedTable, batch: pd.DataFrame, duration_ratio: float | None
) -> RowDependence:
    """The reference holds no group's name, so the batch's groups are taken to be new."""
    units, names = reference.units, list(records.bins)
    if reference.group is not None and reference.group in batch:
        groups = stacked_group_codes(batch[reference.group][:0], batch[reference.group])
    else:
        copies = (
            stacked_duplicate_sets(batch[names][:0], batch[names], records.codes) if names else None
        )
        clustered = reference.grouped and units.max() + 1 < len(units)
        if copies is None or (clustered and reference.group is not None):
            return RowDependence(units if clustered else None, None, duration_ratio)
        units, groups = units if clustered else np.arange(len(units)), copies
    return RowDependence(units, groups + units.max() + 1, duration_ratio)


def _share_beyond(column: ColumnDrift, cells: pd.Series) -> float:
    """The share of rows that the training rows cannot speak for, or 0 if it is small."""
    binning, ours, theirs = column.binning, column.source_counts, column.batch_counts
    if isinstance(binning, QuantileBins):
        excess = binning.excess(as_numbers(cells))
        share, wild = (float(np.mean(excess > margin * binning.deviation)) for margin in (0.25, 3))
    else:
        share, wild = theirs[UNNAMED] / theirs.sum() - binning.expected_unseen / ours.sum(), 0
    if column.alarms:
        return float(share) if share >= _OUTSIDE or wild >= _WILD else 0.0
    # A series can wander out of range without any drift, and the model is no less lost there.
    return float(share) if share >= 2 * _OUTSIDE and len(cells) >= _MIN_ROWS else 0.0
