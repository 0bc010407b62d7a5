"""The weighted mean of the models' forecasts, with weights found by stacking.

At each origin the weights come from the errors that were known by then. So a backtest of the
combination sees nothing after its origin, and its score needs no further correction.
"""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.problem_types.regression import SquaredError
from outfold.core.stats import sample_positions
from outfold.learn.forecasting.backtests import Backtests
from outfold.learn.search.stacking import stack_weights

# More errors than this do not move the weights.
_MAX_ERRORS = 30_000
# One forecast's errors share their start, and one period's share its events. So n forecasts
# count as this many times the root of n independent errors.
_EVIDENCE = 32.0
# The share of the stacked weights. Alone they follow the accidents of a few periods.
_STACKED = 0.4
# The rest goes by this inverse power of each model's loss (Stock and Watson, 2004).
_POWER = 4
# A series' own losses count as much as those of all series once it has this many backtests.
_PRIOR_FORECASTS = 4
# Far above the precision of the prior and of the errors.
_CONSTRAINT = 1e5


@dataclass(frozen=True)
class Combination:
    # Series x models, at the last origin.
    weights: Floats
    # Origins x series x steps.
    forecasts: Floats
    # How far the models are from that mean.
    disagreement: Floats


class _ConvexLoss(SquaredError):
    """Of the members' errors, in a last row of which ones hold the weights to a sum of one."""

    def __init__(self, squared: bool) -> None:
        self.squared = squared

    def derivatives(
        self, members: Floats, y: Floats, predictions: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        flat, errors = members[:, :, 0], predictions[:, 0] - y
        if self.squared:
            variances = np.average(errors**2, weights=weights)
        else:
            # Laplace's likelihood, by iteratively reweighted least squares.
            size = np.average(np.abs(errors), weights=weights)
            variances = size * np.maximum(np.abs(errors), 0.2 * size)
        precision = weights / (variances + 1e-8 * np.mean(flat**2))
        precision[-1] = _CONSTRAINT
        return flat @ (precision * errors), (flat * precision) @ flat.T


def combine(backtests: Backtests) -> Combination:
    """The baseline is the last of the backtests' models."""
    members, offsets = np.array(list(backtests.forecasts.values())), backtests.offsets
    errors = ((members - backtests.actual) / backtests.scales[:, :, None]).astype(np.float32)
    periods_back = offsets[:, None, None] - np.arange(1, members.shape[3] + 1)
    weights = np.empty((members.shape[2], len(members)))
    forecasts, disagreement = np.empty(members.shape[1:]), np.empty(members.shape[1:])
    for origin, back in enumerate(offsets):
        known = ~np.isnan(errors[0]) & (periods_back >= back)
        for sparse in np.unique(backtests.intermittent[origin]):
            usable = known & (backtests.intermittent == sparse)[:, :, None]
            series = backtests.intermittent[origin] == sparse
            weights[series] = _weights(errors, usable, squared=bool(sparse))[series]
        # As distances from one member, so that where all agree there is no rounding.
        apart = members[:, origin] - members[-1, origin]
        moved = np.einsum("sm,msh->sh", weights, apart)
        forecasts[origin] = np.maximum(members[-1, origin] + moved, backtests.floors[origin])
        disagreement[origin] = np.abs(apart - moved).mean(axis=0)
    return Combination(weights, forecasts, disagreement)


def _weights(errors: Floats, usable: Floats, squared: bool) -> Floats:
    """Series x models, from the errors of models x origins x series x steps."""
    sizes = np.where(usable, errors**2 if squared else np.abs(errors), 0).sum(axis=(1, 3)).T
    counts = usable.sum(axis=(0, 2))[:, None]
    # Each series' own losses, shrunk to the shares that the models have of all series' losses.
    relative = (sizes + 1e-9) / (sizes + 1e-9).mean(axis=1, keepdims=True)
    pooled = (sizes.sum(axis=0) + 1e-9) / (sizes.sum(axis=0) + 1e-9).mean()
    own = counts / (counts + _PRIOR_FORECASTS * usable.shape[2])
    inverse = (own * relative + (1 - own) * pooled + 1e-9) ** -(_POWER / (1 + squared))
    if len(errors) > 1:
        inverse[:, -1] = 0
    inverse /= inverse.sum(axis=1, keepdims=True)
    if not usable.any():
        return inverse
    return _STACKED * _stack(errors, usable, squared) + (1 - _STACKED) * inverse


def _stack(errors: Floats, usable: Floats, squared: bool) -> Floats:
    cells = np.flatnonzero(usable)
    cells = cells[sample_positions(len(cells), _MAX_ERRORS, 0)]
    sample = errors.reshape(len(errors), -1)[:, cells].astype(float)
    evidence = _EVIDENCE * np.sqrt(usable.sum() / usable.shape[2])
    members = np.pad(sample, ((0, 0), (0, 1)), constant_values=1)[:, :, None]
    y = np.append(np.zeros(len(cells)), 1)
    shares = np.append(np.full(len(cells), evidence / len(cells)), 0)
    found = stack_weights(members, np.zeros((len(y), 1)), y, shares, _ConvexLoss(squared))
    return found / found.sum()
