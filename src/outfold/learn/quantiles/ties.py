"""Ties in the target: a floor, a cap or few values. Jittering them lets quantiles be calibrated.

The method is that of Machado and Santos Silva (2005). Quantiles pass through any monotone map, so
rounding and clipping those of the jittered target gives those of the target.
"""

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.disclosure import MIN_ROWS
from outfold.learn.models.quantile_model import Support

# An end of the range is a floor or a cap if this share of the rows lie exactly on it.
_SHARE_AT_A_BOUND = 0.01
# A target is discrete if this share of the rows have a value that several others have too.
_SHARE_OF_TIES = 0.9


def support_of(y: Floats, non_negative: bool) -> Support:
    values, counts = np.unique(y, return_counts=True)
    bound, shared = counts >= max(MIN_ROWS, _SHARE_AT_A_BOUND * len(y)), counts >= MIN_ROWS
    discrete = shared.sum() > 1 and counts[shared].sum() >= _SHARE_OF_TIES * len(y)
    return Support(
        float(values[0]) if bound[0] else 0.0 if non_negative else -np.inf,
        float(values[-1]) if bound[-1] else np.inf,
        values[shared & discrete],
    )


def jittered(y: Floats, centre: Floats, support: Support, seed: int) -> tuple[Floats, Floats]:
    """With the rows on a bound spread beyond it; and also with the other ties spread out."""
    uniform, errors = np.random.default_rng(seed).random(len(y)), np.abs(y - centre)
    outwards = (y >= support.high) * 1.0 - (y <= support.low)
    censored = y + outwards * uniform * (errors + 0.01 * errors.mean())
    if not len(values := support.values):
        return censored, censored
    edges = np.concatenate([values[:1], (values[:-1] + values[1:]) / 2, values[-1:]])
    at = np.searchsorted(values, y).clip(max=len(values) - 1)
    lower = np.where(outwards < 0, y - errors, edges[at])
    upper = np.where(outwards > 0, y + errors, edges[at + 1])
    return censored, np.where(values[at] == y, lower + uniform * (upper - lower), y)


def is_coarse(quantiles: Floats, support: Support) -> bool:
    """Whether they vary by less than the target's step, so that ties decide their coverage."""
    if not len(values := support.values):
        return False
    above = np.searchsorted(values, np.median(quantiles)).clip(1, len(values) - 1)
    return bool(quantiles.clip(support.low, support.high).std() < np.diff(values)[above - 1])
