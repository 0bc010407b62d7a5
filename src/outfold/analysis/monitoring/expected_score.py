"""The score to expect on a batch without labels, by importance weighting of held-out rows.

The weights match three things at once: a domain classifier's odds, the model's own confidence, and
a loss learnt from the features. The estimate is sound under covariate shift if any of them captures
how the loss moves. It cannot see concept drift.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from outfold.analysis.drift.binning import Bins
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.importance_weighting import (
    effective_rows,
    entropy_balancing,
    shifted_features,
)
from outfold.analysis.drift.reference import Reference, row_weights
from outfold.analysis.drift.trees import batch_log_odds, fit_trees, tree_matrix
from outfold.analysis.monitoring.counterfactual import added_loss
from outfold.analysis.monitoring.loss_spread import LossSpread, loss_spread
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.stats import Z_95, sample_positions
from outfold.core.storage import storable

_MIN_ROWS_TO_LEARN, _MAX_ROWS_TO_LEARN = 50, 5_000  # fewer teach trees nothing; more cost time
# With a larger standard error, as a share of the loss, the ends of an interval are a factor of 20
# apart, or 4.5 in RMSE. That is no estimate.
_MAX_ERROR = 0.75
_MIN_LOSS = 0.5  # as a share of the claim; a smaller loss is low enough however it errs
_BLOCKS = 16  # of time, for a bootstrap: long ones, yet enough of them to vary


@storable("scored_batch")
@dataclass(frozen=True)
class ScoredBatch:
    """All that is needed to evaluate a batch's predictions, now or when its labels come."""

    # The columns that were compared, their codes, and those of them that bear on the loss.
    seen: tuple[str, ...]
    codes: Ints
    relevant: tuple[str, ...]
    predictions: Floats
    # The predictions once misleading drift is undone: see `counterfactual.restore`.
    restored: Floats
    dependence: RowDependence
    # If the predictions are rates. It is 0 where it is not known.
    exposure: Floats | None = None
    # If several parts of a model predict the rows, the score that each row's part claims.
    claims: Floats | None = None

    @property
    def weights(self) -> Floats:
        return row_weights(self.exposure, len(self.codes))

    def take(self, rows: Ints) -> Self:
        groups = self.dependence.batch_groups
        dependence = replace(self.dependence, batch_groups=None if groups is None else groups[rows])
        names = "codes", "predictions", "restored", "exposure", "claims"
        arrays = {name: each[rows] for name in names if (each := getattr(self, name)) is not None}
        return replace(self, dependence=dependence, **arrays)


@dataclass(frozen=True)
class Estimate:
    # Its interval is for the score that this batch's labels would give.
    score: Score
    # Whether that interval is narrow enough to tell anything.
    informative: bool
    # The expected loss over the training loss, less 1.
    rise: float
    # Its standard errors: as an estimate for these rows, and as a sign of more than a chance mix.
    own_error: float
    error: float
    # The part of the rise that comes from missing values, unseen levels and ignored columns.
    added_loss: float
    # For the reference's scored rows.
    weights: Floats
    # The share of the batch that is unlike almost every training row.
    unmatched: float
    # How this batch's loss would vary if nothing were wrong.
    spread: LossSpread
    effective_rows: float

    @property
    def shown(self) -> Score | None:
        return self.score if self.informative else None


def estimate_score(reference: Reference, target: Target, batch: ScoredBatch, seed: int) -> Estimate:
    records = reference.records.select(batch.relevant)
    codes = batch.codes[:, [batch.seen.index(name) for name in batch.relevant]]
    bins, n, m = list(records.bins.values()), len(reference.scored), len(batch.codes)
    codes = np.vstack([records.codes[reference.scored], codes])
    matrix = tree_matrix(bins, codes, n)
    dependence = batch.dependence.among(reference.scored)
    second_half = dependence.second_half(n, n + m, seed)
    targets = (reference.y, *reference.redrawn)
    losses = np.mean([replace(reference, y=y).losses(target) for y in targets], axis=0)

    odds, _ = batch_log_odds(bins, matrix, n, second_half, seed)
    outputs = _model_outputs(np.vstack([reference.held_out, batch.restored]), target)
    learnt = _learnt_loss(bins, matrix, outputs, losses, second_half, target, seed)
    summaries = np.column_stack([learnt, outputs, odds, shifted_features(bins, codes, n, least=3)])
    slack = np.full(summaries.shape[1], 0.1)
    slack[0] = 0.01
    weights = entropy_balancing(summaries[:n], summaries[n:].mean(axis=0), slack)

    spread = loss_spread(reference, target, dependence, m, seed)
    relative = spread.relative
    both = [reference.weights, reference.weights * weights]
    plain, matched = (
        1
        + np.mean(
            [relative.rise(relative.metric.score(y, reference.held_out, each)) for y in targets]
        )
        for each in both
    )
    # The training score allows for the choice of the model, and the held-out rows do not.
    shift = float(
        np.nan_to_num(matched / plain - 1 if min(plain, matched) > 0 else matched - plain)
    )
    usual = max(losses.mean(), 1e-300)
    added = added_loss(batch.predictions, batch.restored, target) * batch.weights / usual
    rise = shift + added.mean()

    design_effect = float(dependence.design_effect(learnt[:n, None], learnt[n:, None]).factor[0])
    draws = relative.replicates(reference.y, reference.held_out, both, seed)
    of_labels = np.var(draws[:, 1]) * effective_rows(weights) / m * spread.design_effect
    blocks = np.arange(n) * _BLOCKS // n
    if spread.cuts:
        draws = relative.replicates(reference.y, reference.held_out, both, seed, blocks)
    of_reference = np.var(draws[:, 1] - (1 + shift) * draws[:, 0]) * spread.design_effect
    # A bootstrap sees no error in weights that rest on a row or two, or on one period.
    of_reference += ((1 + shift) / effective_rows(weights)) ** 2
    if spread.cuts:
        uneven = np.sum((np.bincount(blocks, weights - 1) / n) ** 2)
        like_blocks = min(spread.cuts, key=lambda cut: abs(len(cut) - _BLOCKS))
        of_reference += (1 + shift) ** 2 * uneven * spread.of_periods(like_blocks)
    learnt = learnt / max(learnt[:n].mean(), 1e-300)
    of_mix = max(learnt[:n].var(), (learnt[n:] + added).var()) / m * design_effect
    half_width = abs(relative.rise(reference.score.high) - relative.rise(reference.score.low)) / 2
    of_claim = np.nan_to_num(half_width / Z_95) ** 2
    if periods := spread.periods():
        of_claim = spread.of_periods(periods[0]) + spread.claim_variance
    of_estimate = of_reference + (added.mean() / 2) ** 2 + (1 + shift) ** 2 * of_claim
    total = float(np.sqrt(of_estimate + of_labels))
    few = int(np.clip(n // 100, 1, 10))  # rows with odds above those of all but a few are unmatched
    return Estimate(
        score=relative.score(rise, total),
        informative=total <= _MAX_ERROR * max(1 + rise, _MIN_LOSS),
        rise=float(rise),
        own_error=float(np.sqrt(of_reference)),
        error=float(np.sqrt(of_reference + of_mix)),
        added_loss=float(added.mean()),
        weights=weights,
        effective_rows=effective_rows(weights),
        unmatched=float(np.mean(odds[n:] > max(np.sort(odds[:n])[-few], 2))),
        spread=spread,
    )


def _model_outputs(predictions: Floats, target: Target) -> Floats:
    """The predictions as features. For classes, the first column is the loss it expects."""
    if not target.classes:
        return predictions
    commonest = np.argsort(-predictions.mean(axis=0))[: min(target.outputs - 1, 5)]
    return np.column_stack([special.entr(predictions).sum(axis=1), predictions[:, commonest]])


def _learnt_loss(
    bins: list[Bins],
    matrix: Floats,
    outputs: Floats,
    losses: Floats,
    second_half: Ints,
    target: Target,
    seed: int,
) -> Floats:
    """Each stacked row's expected loss, from trees that did not see that row's own."""
    n = len(losses)
    matrix = np.column_stack([matrix, outputs[:, :2]])
    # Absolute errors have lighter tails than squared ones, and confidence is a good first guess.
    start = outputs[:, 0] if target.classes else np.full(len(matrix), np.sqrt(losses).mean())
    surplus = (losses if target.classes else np.sqrt(losses)) - start[:n]
    scale = surplus.std() or 1
    learnt = np.zeros(len(matrix))
    for held in (second_half[:n], ~second_half[:n]):
        rows = np.flatnonzero(~held)
        rows = rows[sample_positions(len(rows), _MAX_ROWS_TO_LEARN, seed)]
        scored = np.append(held, np.ones(len(matrix) - n, dtype=bool))
        guess = start[scored]
        if len(rows) >= _MIN_ROWS_TO_LEARN:
            rate = 0.01 if target.classes else 0.08
            y, ones = surplus[rows] / scale, np.ones(len(rows))
            trees = fit_trees(bins, matrix[rows], y, ones, seed, learning_rate=rate)
            guess = guess + scale * trees.predict(matrix[scored], num_threads=1)
        learnt[scored] += guess if target.classes else guess**2
    learnt[n:] /= 2
    return learnt
