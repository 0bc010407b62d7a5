"""The loss that a model claims for a batch's kind of rows, as a factor on its claim for all."""

import numpy as np

from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.expected_score import ScoredBatch
from outfold.analysis.monitoring.relative_loss import RelativeLoss
from outfold.core.arrays import Floats

_LIKE_EXPOSURE = 0.1  # mean exposures within this share of each other give like losses
_AS_LONG = 1.1  # a batch is as long as a training period that lasted under so many times longer


def claim_factor(
    reference: Reference, relative: RelativeLoss, batch: ScoredBatch, y: Floats
) -> float:
    """Every row has a label."""
    factor = _for_exposure(reference, relative, batch, y) * _for_parts(relative, batch, y)
    if reference.in_sample is not None and (batch.dependence.duration_ratio or np.inf) < _AS_LONG:
        # The one past period of this length is the whole, whose start the backtest never scored.
        factor *= np.fmax(1 + relative.rise(reference.in_sample), 1)
    return float(factor) if 0 < factor < np.inf else 1.0


def _for_exposure(
    reference: Reference, relative: RelativeLoss, batch: ScoredBatch, y: Floats
) -> float:
    """Rates over less exposure are noisier.

    That adds as much to the loss of any prediction, so it shows in that of the batch's own mean.
    """
    if reference.exposure is None or batch.exposure is None:
        return 1.0
    if abs(np.log(batch.exposure.mean() / reference.exposure.mean())) < _LIKE_EXPOSURE:
        return 1.0
    mean = np.full(batch.predictions.shape, np.average(y, weights=batch.exposure))
    own = relative.rise(relative.metric.score(y, mean, batch.exposure))
    return 1 + own - relative.rise(relative.training.baseline)


def _for_parts(relative: RelativeLoss, batch: ScoredBatch, y: Floats) -> float:
    """The factor at which the batch's rise is the mean rise of its parts, each over its own claim.

    Otherwise harm to a precise part would hide behind the large errors of another.
    """
    if batch.claims is None:
        return 1.0

    def loss(weights: Floats) -> float:
        return 1 + relative.rise(relative.metric.score(y, batch.predictions, weights))

    claims = np.unique(batch.claims)
    weights = [batch.weights * (batch.claims == claim) for claim in claims]
    claimed = np.maximum(1 + np.array([*map(relative.rise, claims)]), 1e-9)
    ratios = np.ma.masked_invalid(np.array([*map(loss, weights)]) / claimed)
    mean = np.ma.average(ratios, weights=np.sum(weights, axis=1))
    return loss(batch.weights) / float(mean) if mean else 1.0
