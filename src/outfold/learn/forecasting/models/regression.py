"""Regression on the covariates that are known ahead, with another model for its errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from outfold.core.arrays import Floats
from outfold.learn.forecasting.panel import Covariate, Panel
from outfold.learn.forecasting.seasons import mean_of

# A category's commonest levels each get an effect.
_MAX_LEVELS = 20
# Bounds the memory of the series that are regressed at once, in cells.
_BLOCK = 2_000_000
# The prior's standard deviation for an effect, in those of the target's and the column's changes.
_POOLED_PRIOR, _OWN_PRIOR = 0.5, 0.1


def with_effects(model: Callable[[Panel, int], Floats], panel: Panel, seed: int) -> Floats:
    width = panel.values.shape[1]
    columns = [x for each in panel.covariates if each.known_ahead for x in _columns(each, width)]
    if not columns:
        return model(panel, seed)
    slopes = _slopes(panel, columns)
    effects = sum((x * slopes[:, [n]] for n, x in enumerate(columns)), np.zeros(columns[0].shape))
    rest = replace(panel, values=panel.values - effects[:, :width])
    return model(rest, seed) + effects[:, width:]


def _slopes(panel: Panel, columns: list[Floats]) -> Floats:
    """Series x columns, each series' own shrunk to the pooled ones, and those to zero.

    They are fitted to changes less their seasonal means, so a shared trend or season is no effect.
    """
    (count, width), size = panel.values.shape, len(columns)

    def changes(values: Floats, rows: slice) -> Floats:
        change = np.diff(np.where(np.isnan(panel.values[rows]), np.nan, values[rows, :width]))
        cycle = panel.season if width > 3 * panel.season else 1
        for start in range(cycle):
            change[:, start::cycle] -= mean_of(change[:, start::cycle])[:, None]
        return np.nan_to_num(change)

    y = changes(panel.values, slice(None))
    periods = np.maximum((y != 0).sum(axis=1, keepdims=True), 1)
    unit = np.sqrt((y**2).sum(axis=1, keepdims=True) / periods) + 1e-300
    gram, moments = np.empty((count, size, size)), np.empty((count, size, 1))
    for first in range(0, count, step := max(_BLOCK // (width * size), 1)):
        rows = slice(first, first + step)
        x = np.stack([changes(each, rows) for each in columns], axis=1)
        gram[rows], moments[rows] = x @ x.mT, x @ (y / unit)[rows, :, None]
    variances = np.diag(np.diag(gram.sum(axis=0)) / periods.sum() + 1e-6)
    pooled = np.linalg.solve(gram.sum(axis=0) + variances / _POOLED_PRIOR**2, moments.sum(axis=0))
    # The more the covariates explain, the less noise is left to shrink against.
    noise = np.clip(1 - (pooled * moments.sum(axis=0)).sum() / periods.sum(), 0.01, 1)
    prior = noise * variances / _OWN_PRIOR**2
    return np.linalg.solve(gram + prior, moments + prior @ pooled)[..., 0] * unit


def _columns(covariate: Covariate, width: int) -> list[Floats]:
    values, past = covariate.values, covariate.values[:, :width]
    if covariate.fixed:
        return []
    if covariate.categorical:
        levels, counts = np.unique(past[~np.isnan(past)], return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")[1 : _MAX_LEVELS + 1]]
        return [values == level for level in common]
    centred = values - mean_of(past)[:, None]
    spread = np.sqrt(mean_of(centred[:, :width].ravel() ** 2))
    return [np.nan_to_num(centred / spread)] if spread > 0 else []
