"""What a batch's labels add: the real score, and whether the target still follows the features."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from outfold.analysis.drift.binning import rank_scores
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.proportions import bonferroni, cohens_h, two_proportion_test
from outfold.analysis.drift.reference import Reference
from outfold.analysis.drift.weights import effective_rows
from outfold.analysis.monitoring.expected_score import Estimate, ScoredBatch, estimate_score
from outfold.analysis.monitoring.relative_loss import RelativeLoss
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.settings.drift import HarmSettings

MIN_LABELS = 20


@dataclass(frozen=True)
class Relation:
    """How the errors differ from those of training rows like the batch's."""

    changed: bool
    p_value: float
    # The loss over what was expected of these rows, less 1.
    surplus: float
    # The mean error, true less predicted, beyond that of the training rows. For classes, of the
    # class that it is largest for.
    bias: float
    # Columns with which the errors have begun to move.
    columns: tuple[str, ...]


@dataclass(frozen=True)
class ClassShares:
    changed: bool
    p_value: float
    training: Floats
    predicted: Floats
    realised: Floats


@dataclass(frozen=True)
class LabelTests:
    rows: int
    realised: Score
    # The estimate for the rows that have labels, which need not be all.
    expected: Score
    rise: float
    harmful: bool
    # Whether the labels are enough to rule harm out.
    safe: bool
    relation: Relation
    shares: ClassShares | None


def run_label_tests(
    reference: Reference,
    target: Target,
    batch: ScoredBatch,
    y: Floats,
    settings: HarmSettings,
    level: float,
    estimate: Estimate | None = None,
) -> LabelTests | None:
    """`y` is NaN for a row without a label. None if there are too few to tell anything."""
    labelled = np.flatnonzero(~np.isnan(y))
    if len(labelled) < MIN_LABELS:
        return None
    if estimate is None or len(labelled) < len(y):
        batch = batch.take(labelled)
        estimate = estimate_score(reference, target, batch, settings.seed)
    y = y[labelled].astype(int if target.classes else float)
    dependence = batch.dependence.among(reference.scored, np.arange(len(y)))
    relative = RelativeLoss(reference.metric(target), reference.score)
    rise = relative.rise(relative.metric.score(y, batch.predictions))

    own = relative.replicates(y, batch.predictions, [np.ones(len(y))], settings.seed).std()
    usual = relative.replicates(
        reference.y, reference.held_out, [np.ones(len(reference.y))], settings.seed
    )
    error = own * np.sqrt(estimate.design_effect)
    # Against the training score, a batch that happens to lack large errors must not look precise.
    against = np.sqrt(
        (max(own**2, usual.var() * len(reference.y) / len(y)) + usual.var())
        * estimate.design_effect
    )
    relation = _relation(reference, target, batch, y, estimate, dependence, settings, level / 3)
    shares = None
    if target.classes:
        shares = _class_shares(reference, batch, y, dependence, settings, level / 3)
    unlabelled_verdict = relation.changed or estimate.rise >= max(
        settings.tolerance, 2 * estimate.error
    )
    needed = -special.ndtri(0.05 if unlabelled_verdict else level / 3)
    return LabelTests(
        rows=len(y),
        realised=relative.score(rise, error),
        expected=estimate.score,
        rise=rise,
        harmful=bool(rise >= max(settings.tolerance, needed * against)),
        safe=bool(rise + 1.64 * against < 2 * settings.tolerance),
        relation=relation,
        shares=shares,
    )


def _errors(y: Floats, predictions: Floats, classes: Ints) -> Floats:
    if not len(classes):
        return y[:, None] - predictions
    return (y[:, None] == classes) - predictions[:, classes]


def _relation(
    reference: Reference,
    target: Target,
    batch: ScoredBatch,
    y: Floats,
    estimate: Estimate,
    dependence: RowDependence,
    settings: HarmSettings,
    level: float,
) -> Relation:
    """Test the loss, the mean error, and the error's slope on the prediction and on each column."""
    n, weights = len(reference.y), estimate.weights
    truth = np.append(reference.y, y)
    predictions = np.vstack([reference.held_out, batch.predictions])
    classes = np.argsort(-predictions.mean(axis=0))[: min(target.outputs - 1, 4)]
    errors = _errors(truth, predictions, classes)
    scale = np.sqrt(np.average(errors[:n] ** 2, axis=0, weights=weights))
    scale = np.maximum(scale, 1e-6 * np.abs(errors).max() + 1e-300)
    # All columns, since the target may have begun to follow one that it used not to.
    ranks = rank_scores(
        np.vstack([reference.records.select(batch.seen).codes[reference.scored], batch.codes])
    )
    ranks = np.column_stack(
        [ranks, _standard(predictions[:, classes[:1]] if target.classes else predictions)]
    )
    ranks -= ranks[n:].mean(axis=0)
    losses = target.row_losses(truth, predictions)
    expected = max(np.average(losses[:n], weights=weights), 1e-300)
    # What new gaps and the like were expected to add is no change in the relation.
    losses[n:] /= 1 + estimate.added_loss / max(1 + estimate.rise - estimate.added_loss, 1e-9)
    scores = np.column_stack([losses / expected, errors / scale, ranks * (errors / scale)[:, :1]])

    gaps, tails = _compare_means(scores[:n], weights, scores[n:], dependence)
    # Half of the chance goes to the loss, which any change that matters must raise.
    tails = np.minimum(2 * tails * np.append(1, np.full(len(gaps) - 1, len(gaps) - 1)), 1)
    large = np.append(gaps[0] >= settings.tolerance, np.abs(gaps[1:]) >= settings.min_shift)
    raised = (tails <= level) & large
    first = 1 + errors.shape[1]
    slopes = first + np.argsort(-np.abs(gaps[first:-1]))[:5]
    widest = int(np.abs(gaps[1:first] * scale).argmax())
    return Relation(
        changed=bool(raised.any()),
        p_value=float(np.min(tails[large], initial=1)),
        surplus=float(gaps[0]),
        bias=float(gaps[1 + widest] * scale[widest]) if raised[1 + widest] else 0.0,
        columns=tuple(batch.seen[at - first] for at in slopes if raised[at]),
    )


def _compare_means(
    ours: Floats, weights: Floats, theirs: Floats, dependence: RowDependence
) -> tuple[Floats, Floats]:
    """How far each column's mean is above the weighted one of `ours`, and the p-value of that."""
    means = np.average(ours, axis=0, weights=weights)
    gaps = theirs.mean(axis=0) - means
    # The larger of two variances, since a few rows can make either look small.
    spread = np.maximum(np.average((ours - means) ** 2, axis=0, weights=weights), ours.var(axis=0))
    variance = spread / effective_rows(weights) + np.maximum(spread, theirs.var(axis=0)) / len(
        theirs
    )
    design_effect = dependence.design_effect(ours, theirs)
    errors = np.abs(gaps) / np.sqrt(np.maximum(variance * design_effect.factor, 1e-300))
    return gaps, 2 * special.stdtr(np.minimum(design_effect.freedom, len(theirs) - 1), -errors)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _class_shares(
    reference: Reference,
    batch: ScoredBatch,
    y: Ints,
    dependence: RowDependence,
    settings: HarmSettings,
    level: float,
) -> ClassShares:
    classes = np.arange(batch.predictions.shape[1])
    ours, theirs = ((side[:, None] == classes).astype(np.float32) for side in (reference.y, y))
    design_effect = dependence.design_effect(ours, theirs)
    counts = ours.sum(axis=0, dtype=float), theirs.sum(axis=0, dtype=float)
    each = design_effect.t_adjusted(
        two_proportion_test(counts[0], len(ours), counts[1], len(y), design_effect.factor)
    )
    training, realised = counts[0] / len(ours), counts[1] / len(y)
    each = np.where(cohens_h(training, realised) >= settings.min_shift, each, 1)
    p_value = bonferroni(each[:1] if len(classes) == 2 else each)
    return ClassShares(
        p_value <= level, p_value, training, batch.predictions.mean(axis=0), realised
    )
