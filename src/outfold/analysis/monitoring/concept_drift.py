"""Tests that need a batch's labels: the realised loss, concept drift, label shift and totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from outfold.analysis.drift.binning import rank_scores
from outfold.analysis.drift.column_tests import bonferroni, cohens_h, two_proportion_test
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence
from outfold.analysis.drift.importance_weighting import effective_rows
from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.claimed_loss import claim_factor
from outfold.analysis.monitoring.expected_score import Estimate, ScoredBatch, estimate_score
from outfold.analysis.monitoring.realised_loss import (
    MIN_LABELS,
    Measurement,
    RealisedLoss,
    judge_loss,
)
from outfold.core.arrays import Floats
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.problem_types.counts import Deviance
from outfold.core.rounding import number, percent
from outfold.core.settings.analysis import VerdictSettings

_MAX_TOTALS_GAP = 0.03  # as for the held-out rows in training


@dataclass(frozen=True)
class LabelTests:
    loss: RealisedLoss
    # The estimate for the rows that have labels, which need not be all. None if it says too little.
    expected: Score | None
    # If there are labels enough: `concept_drift`, and `label_shift` for classes or `biased_totals`
    # for counts and amounts.
    findings: list[Finding]
    # For classes, three rows of shares: in training, predicted and realised.
    shares: Floats | None
    # For each level of a quantile model, the share of labels at or below its quantile.
    coverage: tuple[float, ...] = ()
    # For counts and amounts, the labels' total over that of their predictions.
    actual_to_expected: float | None = None

    @property
    def rows(self) -> int:
        return self.loss.measurement.rows

    @property
    def rise(self) -> float:
        return self.loss.measurement.rise

    @property
    def realised(self) -> Score:
        return self.loss.score


def run_label_tests(
    reference: Reference,
    target: Target,
    batch: ScoredBatch,
    y: Floats,
    settings: VerdictSettings,
    level: float,
    estimate: Estimate | None = None,
    earlier: Sequence[Measurement] = (),
) -> LabelTests | None:
    """`y` is NaN for a row without a label. None if the labels give no score."""
    if batch.exposure is not None:
        y = y / np.where(batch.exposure > 0, batch.exposure, np.nan)
    labelled = np.flatnonzero(~np.isnan(y))
    if not len(labelled):
        return None
    if estimate is None or len(labelled) < len(y):
        batch = batch.take(labelled)
        estimate = estimate_score(reference, target, batch, settings.seed)
    y = y[labelled].astype(int if target.classes else float)
    n, m = len(reference.y), len(y)
    level, shares = level / 3, None  # shared by the loss, concept drift, and label shift or totals
    findings, spread = [], estimate.spread
    usual = claim_factor(reference, spread.relative, batch, y)
    spread = replace(spread, relative=spread.relative.scaled(usual))
    if m >= MIN_LABELS:
        findings = [_concept_drift(reference, target, batch, y, estimate, usual, settings, level)]
    signalled = any(finding.raised for finding in findings)
    signalled |= estimate.rise >= max(settings.tolerance, 2 * estimate.error)
    constant = target.constant(reference.y, reference.weights)
    own, without = (
        float(batch.weights @ target.row_losses(y, np.broadcast_to(each, batch.predictions.shape)))
        for each in (batch.predictions, constant)
    )
    loss = judge_loss(spread, batch, y, settings, level, signalled, earlier, own < without)
    if loss is None:
        return None
    if findings and loss.outcome != "usual":
        findings = [_unexplained(findings[0], settings.tolerance)]
    if findings and target.classes:
        classes = np.arange(target.outputs)
        ours, theirs = ((side[:, None] == classes).astype(np.float32) for side in (reference.y, y))
        shares = np.array([s.mean(axis=0, dtype=float) for s in (ours, batch.predictions, theirs)])
        effect = batch.dependence.among(reference.scored).design_effect(ours, theirs)
        findings.append(_label_shift(target, shares, n, m, effect, settings.min_shift, level))
    ratio = None
    if findings and isinstance(target.type.loss_for(reference.score.metric), Deviance):
        ratio, of_totals = _totals(reference, target, batch, y, estimate.weights, level)
        findings.append(of_totals)
    covered = (y[:, None] <= batch.predictions[:, 1 : 1 + len(target.quantiles)]).mean(axis=0)
    return LabelTests(loss, estimate.shown, findings, shares, tuple(covered.tolist()), ratio)


def _unexplained(concept_drift: Finding, tolerance: float) -> Finding:
    """A test that was too weak to explain a high loss has not passed."""
    if concept_drift.raised or (surplus := concept_drift.value or 0) < tolerance:
        return concept_drift
    message = (
        f"The loss is {percent(surplus)} above that of similar training rows. They are too few, or "
        "too alike, to tell whether the way that the target follows from the features has changed."
    )
    return replace(concept_drift, status="not_run", message=message)


def _concept_drift(
    reference: Reference,
    target: Target,
    batch: ScoredBatch,
    y: Floats,
    estimate: Estimate,
    usual: float,
    settings: VerdictSettings,
    level: float,
) -> Finding:
    """Test the loss, the mean error, and the error's slope on the prediction and on each column."""
    n, weights = len(reference.y), estimate.weights
    truth = np.append(reference.y, y)
    predictions = np.vstack([reference.held_out, batch.predictions])
    classes = np.argsort(-predictions.mean(axis=0))[: min(target.outputs - 1, 4)]
    modelled = predictions[:, classes] if target.classes else predictions[:, :1]
    errors = (truth[:, None] == classes if target.classes else truth[:, None]) - modelled
    counts = np.append(reference.weights, batch.weights)
    errors = errors * counts[:, None]
    scale = np.sqrt(np.average(errors[:n] ** 2, axis=0, weights=weights))
    scale = np.maximum(scale, 1e-6 * np.abs(errors).max() + 1e-300)
    # All columns, since the target may have begun to follow one that it used not to.
    codes = np.vstack([reference.records.select(batch.seen).codes[reference.scored], batch.codes])
    leading = modelled[:, :1]
    ranks = np.column_stack([rank_scores(codes), (leading - leading.mean()) / (leading.std() or 1)])
    ranks -= ranks[n:].mean(axis=0)
    losses = target.row_losses(truth, predictions) * counts
    losses[n:] /= usual
    expected = max(np.average(losses[:n], weights=weights), 1e-300)
    # What new missing values and the like were expected to add is no concept drift.
    losses[n:] /= 1 + estimate.added_loss / max(1 + estimate.rise - estimate.added_loss, 1e-9)
    scores = np.column_stack([losses / expected, errors / scale, ranks * (errors / scale)[:, :1]])

    dependence = batch.dependence.among(reference.scored)
    shifts, p_values = _compare_means(scores[:n], weights, scores[n:], dependence)
    # Half of the chance goes to the loss, which any change that matters must raise.
    p_values = np.minimum(2 * p_values * np.append(1, np.full(len(shifts) - 1, len(shifts) - 1)), 1)
    large = np.append(shifts[0] >= settings.tolerance, np.abs(shifts[1:]) >= settings.min_shift)
    # A model's own training rows have other errors than held-out ones, but a lower loss.
    large &= shifts[0] > 0
    raised = (p_values <= level) & large
    surplus, first = float(shifts[0]), 1 + errors.shape[1]
    if not raised.any():
        message = "The errors are no worse than those on similar training rows, beyond chance."
        return Finding("concept_drift", "passed", message, value=surplus)

    way = "above" if surplus > 0 else "below"
    signs = [f"the loss is {percent(abs(surplus))} {way} that of similar training rows"]
    widest = int(np.abs(shifts[1:first] * scale).argmax())
    if raised[1 + widest]:
        bias = float(shifts[1 + widest] * scale[widest])
        if target.classes:
            signs.append(f"a class's probability is off by {abs(bias):.2f} on average")
        else:
            way = "low" if bias > 0 else "high"
            signs.append(f"predictions are too {way} by {number(abs(bias))} on average")
    slopes = first + np.argsort(-np.abs(shifts[first:-1]))[:5]
    if columns := tuple(batch.seen[at - first] for at in slopes if raised[at]):
        signs.append(f"the errors now move with {listing(columns)}")
    message = (
        f"The way that {target.name!r} follows from the features has changed: {'; '.join(signs)}. "
        "Train again on recent rows."
    )
    return Finding("concept_drift", "warned", message, columns, value=surplus)


def _totals(
    reference: Reference,
    target: Target,
    batch: ScoredBatch,
    y: Floats,
    weights: Floats,
    level: float,
) -> tuple[float, Finding]:
    """Actual over expected. The deviance cannot stand in for it: with fewer claims, it falls."""
    predicted = batch.predictions[:, 0]
    ratio = float(batch.weights @ y / (batch.weights @ predicted))
    # The held-out errors give the spread, and how uncertain the model's own level is.
    ours = (reference.y - reference.held_out[:, 0]) * reference.weights
    ours, theirs = ours - np.average(ours, weights=weights), (y - predicted) * batch.weights
    dependence = batch.dependence.among(reference.scored)
    p_value = _compare_means(ours[:, None], weights, theirs[:, None], dependence)[1][0]
    message = f"The actual {target.name!r} adds up to {percent(ratio)} of the expected (predicted)"
    if p_value > level or abs(ratio - 1) <= _MAX_TOTALS_GAP:
        message += ". The gap is small, or within chance for this many labels."
        return ratio, Finding("biased_totals", "passed", message, (target.name,))
    message += (
        ", which is beyond chance. If the labels are complete, rescale the predictions or train "
        "again on recent rows."
    )
    gap = abs(ratio - 1)
    return ratio, Finding(
        "biased_totals", "warned", message, (target.name,), value=gap, threshold=_MAX_TOTALS_GAP
    )


def _compare_means(
    ours: Floats, weights: Floats, theirs: Floats, dependence: RowDependence
) -> tuple[Floats, Floats]:
    """How far each column's mean is above the weighted one of `ours`, and the p-value of that."""
    means = np.average(ours, axis=0, weights=weights)
    shifts = theirs.mean(axis=0) - means
    # The larger of two variances, since a few rows can make either look small.
    spread = np.maximum(np.average((ours - means) ** 2, axis=0, weights=weights), ours.var(axis=0))
    of_batch = np.maximum(spread, theirs.var(axis=0)) / len(theirs)
    variance = spread / effective_rows(weights) + of_batch
    design_effect = dependence.design_effect(ours, theirs)
    errors = np.abs(shifts) / np.sqrt(np.maximum(variance * design_effect.factor, 1e-300))
    return shifts, 2 * special.stdtr(np.minimum(design_effect.freedom, len(theirs) - 1), -errors)


def _label_shift(
    target: Target, shares: Floats, n: int, m: int, effect: DesignEffect, least: float, level: float
) -> Finding:
    """Two-proportion tests of each class, between n training rows and m labelled ones."""
    training, predicted, realised = shares
    each = effect.t_adjusted(two_proportion_test(training * n, n, realised * m, m, effect.factor))
    each = np.where(cohens_h(training, realised) >= least, each, 1)
    if bonferroni(each[:1] if len(each) == 2 else each) > level:
        return Finding("label_shift", "passed", "The class shares are as they were in training.")
    changes = np.abs(realised - training)
    at = int(changes.argmax()) if target.positive is None else target.positive
    message = (
        f"The share of {str(target.classes[at])!r} went from {percent(training[at])} to "
        f"{percent(realised[at])}; the model predicted {percent(predicted[at])}."
    )
    return Finding("label_shift", "warned", message, (target.name,), value=float(changes[at]))
