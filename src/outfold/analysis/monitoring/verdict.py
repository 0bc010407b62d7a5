"""The verdict on a batch, from its drift tests, its expected score and any labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import UNNAMED, BinnedTable, QuantileBins, as_numbers
from outfold.analysis.drift.column_tests import ColumnDrift
from outfold.analysis.drift.comparison import DriftTests, drift_findings, run_drift_tests
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.reference import Reference
from outfold.analysis.drift.sampling import sample_size
from outfold.analysis.drift.time_columns import find_batch_time_columns, order_matters, time_order
from outfold.analysis.monitoring.ageing import age_of, is_cleared
from outfold.analysis.monitoring.concept_drift import LabelTests, run_label_tests
from outfold.analysis.monitoring.counterfactual import relevant_columns, restore
from outfold.analysis.monitoring.expected_score import Estimate, ScoredBatch, estimate_score
from outfold.analysis.monitoring.realised_loss import MIN_LABELS, Measurement
from outfold.analysis.monitoring.relative_loss import MAX_CLEARED_LOSS
from outfold.analysis.monitoring.verdict_text import (
    Verdict,
    estimate_text,
    labels_text,
    verdict_text,
)
from outfold.analysis.predictor import MAIN
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.problem import Predictor, Target
from outfold.core.rounding import percent
from outfold.core.settings.analysis import VerdictSettings
from outfold.core.stats import sample_positions
from outfold.data.structure.duplicates import stacked_duplicate_sets
from outfold.data.structure.groups import stacked_group_codes

# How a batch's chance of a false alarm is shared among the kinds of test.
_COLUMNS_SHARE, _ESTIMATE_SHARE, _LABELS_SHARE = 0.6, 0.1, 0.3
# The training rows cannot speak for a batch with this share of its rows:
_OUTSIDE = 0.25  # past their range or levels, in one column;
_FAR_OUTSIDE = 0.02  # more than three standard deviations past their range;
_UNMATCHED = 0.6  # unlike almost all of them, in the columns together.
# A smaller batch gets a verdict against it only if a test of drift agrees.
_MIN_ROWS = 20
_ONE_SIDED = 1.64  # standard errors, for a 95% bound


@dataclass(frozen=True)
class Monitoring:
    verdict: Verdict
    # What the verdict would be without the labels.
    unlabelled_verdict: Verdict
    comparison: DriftTests
    reference: Reference
    estimate: Estimate
    tolerance: float
    # The share of the batch that lies past the training rows, in each column where that is much.
    beyond: dict[str, float]
    # The positions of the rows that were scored, in the order of `scored`.
    rows: Ints
    scored: ScoredBatch
    # Their labels, NaN where there is none.
    y: Floats
    label_tests: LabelTests | None
    # Which of the model's batches this is, from 1.
    batch_number: int
    # The part of the predictor whose reference was used.
    part: str = MAIN
    # Where the labels came from.
    label_source: str = "the batch"
    # See `ageing.age_of`, and whether an earlier batch's labels speak for rows of this age.
    age: float = 0.0
    cleared: bool = False

    @property
    def finding(self) -> Finding:
        return replace(
            verdict_finding(self.verdict, _verdict_text(self)),
            columns=tuple(self.beyond) or self.comparison.drifted,
            value=(self.label_tests or self.estimate).rise,
            threshold=self.tolerance,
        )

    @property
    def drift_findings(self) -> list[Finding]:
        findings = drift_findings(self.comparison)
        if masked := self.comparison.masked:
            message = (
                f"The difference in {listing(masked)} is large, but it is no alarm: rows that come "
                "in groups or follow time can differ that much by chance."
            ) + " Labels will show whether it matters." * (self.label_tests is None)
            findings.append(Finding("dependent_rows", "warned", message, masked))
        return findings

    @property
    def findings(self) -> list[Finding]:
        of_labels = self.label_tests.findings if self.label_tests else []
        return [self.finding, *self.drift_findings, *of_labels]


def alpha_of_batch(false_alarms: float, batch_number: int) -> float:
    """Alpha spending: one batch's share of the chance of a false alarm, over all batches."""
    return false_alarms * float(1 / np.log2(batch_number + 1) - 1 / np.log2(batch_number + 2))


def alpha_of_labels(false_alarms: float, batch_number: int, instalment: int) -> float:
    """A batch's labels may come in parts, and each part is one more test of them."""
    return alpha_of_batch(alpha_of_batch(false_alarms, batch_number) * _LABELS_SHARE, instalment)


def monitor_batch(
    reference: Reference,
    predictor: Predictor,
    target: Target,
    batch: pd.DataFrame,
    y: Floats | None = None,
    settings: VerdictSettings | None = None,
    batch_number: int = 1,
    size: int | None = None,
    earlier: Sequence[Measurement] = (),
    claims: Floats | None = None,
    elapsed: Collection[str] = (),
) -> Monitoring:
    """`batch` is typed as the training features were; `y` is NaN for a row without a label.

    If the batch is a sample, `size` is the length of the whole. `earlier` are the model's labelled
    batches before this one. For `claims`, see `ScoredBatch`. `elapsed` are the features that count
    the time since something.
    """
    settings, size = settings or VerdictSettings(), size or len(batch)
    if not len(batch):
        raise InputError("The batch has no rows, so there is nothing to judge.")
    level = alpha_of_batch(settings.false_alarms, batch_number)
    y = np.full(len(batch), np.nan) if y is None else y.astype(float)
    records = reference.records.select([name for name in reference.records.bins if name in batch])
    most = sample_size(len(records.bins) + target.outputs)
    rows = sample_positions(len(batch), most, settings.seed)
    duration_ratio = None if records.time is None else reference.rows / size
    if records.time is not None and records.time in batch:
        order, lasts = time_order(batch[records.time].take(rows))
        rows = rows[order]
        if records.duration and lasts:
            duration_ratio = records.duration / lasts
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
        steady.encode(batch if restored is None else restored),
        tuple(relevant),
        predictions,
        predictions if restored is None else predictor.predict(restored),
        dependence,
        np.nan_to_num(target.exposure_in(batch)) if target.exposure else None,
        None if claims is None else claims[rows],
    )
    estimate = estimate_score(reference, target, scored, settings.seed)
    beyond = {
        column.name: share
        for column in comparison.columns
        if column.name in relevant
        and column.name not in comparison.skipped
        and (share := _share_beyond(column, batch[column.name]))
    }
    age = age_of([each for each in comparison.columns if each.name in beyond], elapsed, batch)
    cleared = is_cleared(age, len(batch), earlier, settings.tolerance)
    outside = bool(beyond) or (comparison.shifted and estimate.unmatched >= _UNMATCHED)
    verdict = _verdict(
        comparison, estimate, outside and not cleared, settings.tolerance, level * _ESTIMATE_SHARE
    )
    level = alpha_of_labels(settings.false_alarms, batch_number, 1)
    label_tests = run_label_tests(reference, target, scored, y, settings, level, estimate, earlier)
    return Monitoring(
        verdict_with_labels(verdict, label_tests, len(y)),
        verdict,
        comparison,
        reference,
        estimate,
        settings.tolerance,
        beyond,
        rows,
        scored,
        y,
        label_tests,
        batch_number,
        age=age,
        cleared=cleared,
    )


def verdict_finding(verdict: Verdict, message: str) -> Finding:
    if verdict in ("none", "harmless"):
        return Finding("drift", "passed", message)
    return Finding(verdict, "warned", message)


def verdict_with_labels(verdict: Verdict, label_tests: LabelTests | None, rows: int) -> Verdict:
    """Labels overrule an estimate, but only clear a batch if they cover most of it."""
    if label_tests is None:
        return verdict
    if (outcome := label_tests.loss.outcome) != "usual":
        return "harmful" if "harmful" in (outcome, verdict) else "unknown"
    if verdict == "none":
        return "harmless" if any(finding.raised for finding in label_tests.findings) else "none"
    return "harmless" if label_tests.rows >= max(rows / 2, MIN_LABELS) else verdict


def _verdict(
    comparison: DriftTests, estimate: Estimate, outside: bool, tolerance: float, level: float
) -> Verdict:
    if outside:
        return "unknown"
    # Without a drift alarm to vouch for it, a rise must stand as an alarm of its own.
    needed = -special.ndtri(0.1 if comparison.shifted else level)
    enough = comparison.shifted or comparison.batch_rows >= _MIN_ROWS
    if enough and estimate.rise >= max(tolerance, needed * estimate.error):
        return "harmful"
    most = 1 + estimate.rise + _ONE_SIDED * estimate.own_error
    doubtful = most >= max(MAX_CLEARED_LOSS, 1 + tolerance) or not estimate.informative
    # Rows that are like the training rows need no estimate to vouch for them.
    if doubtful and (comparison.shifted or (enough and comparison.masked)):
        return "unknown"
    return "harmless" if comparison.shifted else "none"


def _dependence(
    reference: Reference, records: BinnedTable, batch: pd.DataFrame, duration_ratio: float | None
) -> RowDependence:
    """The reference holds no group's name, so the batch's groups are taken to be new."""
    units, names = reference.units, list(records.bins)
    if reference.group is not None and reference.group in batch:
        groups = stacked_group_codes(batch[reference.group][:0], batch[reference.group])
    else:
        steady = batch[names]
        copies = stacked_duplicate_sets(steady[:0], steady, records.codes) if names else None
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
        share, far = (float(np.mean(excess > margin * binning.deviation)) for margin in (0.25, 3))
    else:
        share, far = theirs[UNNAMED] / theirs.sum() - binning.expected_unseen / ours.sum(), 0
    if column.alarms:
        return float(share) if share >= _OUTSIDE or far >= _FAR_OUTSIDE else 0.0
    # A series can leave the range without any drift, and the model extrapolates all the same.
    return float(share) if share >= 2 * _OUTSIDE and len(cells) >= _MIN_ROWS else 0.0


def _verdict_text(found: Monitoring) -> str:
    verdict, estimate, claimed = found.verdict, found.estimate, found.reference.score
    if found.label_tests is not None:
        evidence = labels_text(verdict, found.label_tests, claimed, found.label_source)
        # The columns that drifted need not be the cause of a measured harm.
        drifted = () if verdict == "harmful" else found.comparison.drifted
        return verdict_text(verdict, evidence, drifted)
    if found.cleared:
        evidence = estimate_text(verdict, estimate.shown, claimed, "") + (
            f" Time has taken {listing(list(found.beyond))} past the training rows, but a recent "
            "labelled batch was past them too, and showed no harm."
        )
        return verdict_text(verdict, evidence, found.comparison.drifted)
    beyond = ""
    if found.beyond:
        name, share = max(found.beyond.items(), key=lambda item: item[1])
        beyond = f"{percent(share)} of the batch lies beyond the training rows in {name!r}"
    elif verdict == "unknown" and estimate.unmatched >= _UNMATCHED:
        beyond = f"{percent(estimate.unmatched)} of the batch is unlike nearly all training rows"
    evidence = estimate_text(verdict, estimate.shown, claimed, beyond, found.age > 0)
    return verdict_text(verdict, evidence, found.comparison.drifted)
