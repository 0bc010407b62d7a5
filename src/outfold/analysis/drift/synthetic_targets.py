"""Targets for synthetic records: each is its prediction plus an error that is not its own.

What the errors owe to the columns is learnt from all rows, and only where it is beyond chance. The
rest is noise, which a record takes from a row of another unit or another time.
"""

from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np
import pandas as pd
from scipy import special, stats

from outfold.analysis.drift.binning import Bins, rank_scores
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.trees import fit_trees, tree_matrix
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import POOL_ROWS, consecutive_pools, donors
from outfold.core.problem import Target
from outfold.core.problem_types.counts import Deviance

# A trend is a mean over at least this many rows, so that no one row shows in it.
_LEAF_ROWS = 40
# A split must gain this many variances of the noise, beyond twice the log of the number of columns.
_MIN_GAIN = 9
# The test of concept drift reads the errors of this many classes.
_CLASSES_WITH_TRENDS = 4
_CALIBRATION_STEPS = 40  # damped steps, of which the best is kept
# With more units than this share of the rows, they are a few copies and not groups.
_MOSTLY_SINGLE = 0.9

Trend = Callable[[Floats], tuple[Floats, Floats]]


def _noise_donors(units: Ints, generator: np.random.Generator) -> Ints:
    """For each row, another whose noise it takes. A unit's rows take theirs from one unit."""
    count = len(units)
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    # Shuffling neighbours keeps a series' slow waves, and hides each row from whoever finds them.
    jitter = generator.random(count)
    if len(sizes) == 1 or len(sizes) > _MOSTLY_SINGLE * count:
        nearby = np.lexsort((jitter, consecutive_pools(count, POOL_ROWS)))
        return np.roll(nearby, generator.integers(count // 4, 3 * count // 4 + 1))
    # The next in size, but loosely, or anyone could tell which unit that is.
    by_size = np.argsort(np.log(sizes) + generator.normal(0, 0.2, len(sizes)))
    giver = np.roll(by_size, -1)[by_size.argsort()][units]
    turns = pd.Series(units).groupby(units).cumcount().to_numpy()
    order, firsts = np.lexsort((jitter, turns // POOL_ROWS, units)), np.cumsum(sizes) - sizes
    return order[firsts[giver] + turns * sizes[giver] // sizes[units]]


def draw_targets(
    target: Target,
    y: Floats,
    exposure: Floats,
    bins: list[Bins],
    codes: Ints,
    predictions: Floats,
    units: Ints,
    generator: np.random.Generator,
) -> Iterator[tuple[Floats, Floats]]:
    """The records' targets and exposures, drawn again and again.

    `codes` and `predictions` hold the real rows, and then as many synthetic records.
    """
    real, synthetic = np.split(predictions, 2)
    commonest = np.argsort(-real.mean(axis=0))[: max(target.outputs - 1, 1)][:_CLASSES_WITH_TRENDS]
    trend = _trend_learner(bins, codes, predictions[:, commonest], units)
    givers = (_noise_donors(units, generator) for _ in repeat(None))
    if isinstance(target.type.loss, Deviance):
        # Errors are factors here. A rate's noise depends on its exposure, so they move together.
        ratios = y / real[:, 0]
        dealings = _error_donors((ratios - 1) * exposure, trend, givers, generator)
        return ((synthetic[:, 0] * ratios[dealt], exposure[dealt]) for dealt in dealings)
    if not target.classes:
        errors = y - real[:, 0]
        dealings = _error_donors(errors, trend, givers, generator)
        return ((synthetic[:, 0] + errors[dealt], exposure) for dealt in dealings)
    chances = synthetic.copy()
    for each in commonest:
        chances[:, each] += trend((y == each) - real[:, each])[1]
    if target.outputs == 2:
        chances[:, 1 - commonest[0]] = 1 - chances[:, commonest[0]]
    chances, own = np.maximum(chances, synthetic / 10), (np.arange(len(y)), y)
    # Where each row's class lies in its predicted distribution: the noise of a class.
    places = (real.cumsum(axis=1) - real / 2)[own]
    loss = -np.log(np.maximum(real[own], 1e-7)).mean()
    counts = np.bincount(y, minlength=target.outputs)
    ranks = (np.lexsort((generator.random(len(y)), places[each])).argsort() for each in givers)
    return (
        (_drawn_classes(chances, synthetic, (each + 0.5) / len(y), counts, loss), exposure)
        for each in ranks
    )


def _trend_learner(bins: list[Bins], codes: Ints, predictions: Floats, units: Ints) -> Trend:
    """Learns a value of the real rows, and gives its trend at them and at the synthetic records."""
    count = len(codes) // 2
    matrix = np.column_stack([tree_matrix(bins, codes, count), predictions])
    lines = np.column_stack([rank_scores(codes), stats.rankdata(predictions, axis=0) / count])

    def trend(values: Floats) -> tuple[Floats, Floats]:
        fitted = np.full(len(codes), values.mean())
        if count >= 2 * _LEAF_ROWS and values.std():
            # Or the trees would learn the errors of one group, or of one stretch of time.
            design_effect = RowDependence(units, duration_ratio=1).expected_factor(values, count)
            trees = fit_trees(
                bins,
                matrix[:count],
                stats.zscore(values),
                np.ones(count),
                0,
                learning_rate=0.5,
                min_data_in_leaf=_LEAF_ROWS,
                min_data_per_group=_LEAF_ROWS,
                min_gain_to_split=(_MIN_GAIN + 2 * np.log(matrix.shape[1])) * design_effect,
                feature_fraction=1,
            )
            # Trees stop short of a trend's full slope, which least squares on their columns finds.
            gains = trees.feature_importance("gain")
            used = np.argsort(-gains)[: min(np.count_nonzero(gains), count // _LEAF_ROWS)]
            design = np.column_stack([np.ones(len(codes)), trees.predict(matrix), lines[:, used]])
            fitted = design @ np.linalg.lstsq(design[:count], values, rcond=1e-8)[0]
        return fitted[:count], fitted[count:]

    return trend


def _error_donors(
    errors: Floats, trend: Trend, givers: Iterator[Ints], generator: np.random.Generator
) -> Iterator[Ints]:
    """Whose error each record takes. They are dealt out by its expected bias and spread."""
    bias = trend(errors.clip(*np.quantile(errors, [0.01, 0.99])))
    sizes = np.abs(errors - bias[0])
    # The floor keeps an error near zero from ruling the logarithms.
    spread = np.exp(trend(np.log(sizes + 0.05 * sizes.mean() + 1e-300)))
    for each in givers:
        drawn = bias[1] + spread[1] * ((errors - bias[0]) / spread[0])[each]
        ties = generator.permutation(len(errors))
        dealt = np.empty(len(errors), int)
        dealt[ties] = donors(errors, drawn[ties], np.zeros(len(errors)))
        yield dealt


def _drawn_classes(
    chances: Floats, predictions: Floats, uniform: Floats, counts: Ints, loss: float
) -> Ints:
    """Drawn at the temperature and offsets that come nearest the real counts and log loss."""
    logs, losses = (np.log(np.maximum(each, 1e-7)) for each in (chances, predictions))
    rows, power, offsets = np.arange(len(logs)), 1.0, np.where(counts, 0.0, -np.inf)
    tries = []
    for _ in range(_CALIBRATION_STEPS):
        shares = special.softmax(power * logs + offsets, axis=1)
        drawn = (shares.cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1)
        lacking = counts - np.bincount(drawn, minlength=len(counts))
        surplus = -losses[rows, drawn].sum() - loss * len(rows)
        # The variances of the counts and of the loss, which are also their slopes.
        of_counts = (shares * (1 - shares)).sum(axis=0) + 1
        of_loss = np.sum((shares * losses**2).sum(axis=1) - (shares * losses).sum(axis=1) ** 2) + 1
        tries.append((np.sum(lacking**2 / of_counts) + surplus**2 / of_loss, drawn))
        offsets += np.clip(0.4 * lacking / of_counts, -0.5, 0.5)
        power = float(np.clip(power + np.clip(0.4 * surplus / of_loss, -0.2, 0.2), 0, 10))
    return min(tries, key=lambda each: each[0])[1]
