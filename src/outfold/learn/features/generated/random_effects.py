"""Crossed random effects of categories, such as a rater's and an item's, and their latent factors.

A level's plain mean target also holds the effects of the partners that it happened to meet.
Backfitting (Ghosh, Hastie and Owen, 2022) takes those out. What is left is factorised by
alternating least squares, for one pair of crossed columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features.categories import MANY_LEVELS
from outfold.learn.features.generated.cells import CellTable, cell_table, value_hashes
from outfold.learn.features.generated.screening import SIGNIFICANT, Screen
from outfold.learn.features.target_encoding import estimated_prior_rows, level_totals, shrunk_means

# These bound the time. Shrunk effects settle within a few sweeps.
_MAX_COLUMNS, _SWEEPS = 10, 6
# Few factors, with a ridge penalty that suits an interaction of about a tenth of the variance.
_RANK, _PENALTY = 4, 9.0
# As many rows for each factor as a mean target needs, or the factors would give them away.
_FACTOR_ROWS = MIN_TARGETS * _RANK
# Each fold is a whole fit here, so there are half as many as for a target encoding.
_FOLDS = 5


@storable("random_effects")
@dataclass(frozen=True)
class RandomEffects:
    columns: tuple[str, ...]
    effects: tuple[CellTable, ...]
    # For the first two columns, or none.
    factors: tuple[CellTable, ...]

    def transform(self, frame: pd.DataFrame) -> Floats:
        keys = [value_hashes(frame[name]) for name in self.columns]
        effects, factors = (
            [table.look_up(each) for table, each in zip(tables, keys, strict=False)]
            for tables in (self.effects, self.factors)
        )
        return _features(effects, factors)


def generate_random_effects(screen: Screen) -> Iterator[tuple[RandomEffects, Floats]]:
    counts = screen.sample.select_dtypes("category").nunique().nlargest(_MAX_COLUMNS)
    if (counts > MANY_LEVELS).sum() < 2:
        return
    coded = {name: pd.factorize(value_hashes(screen.frame[name])) for name in counts.index}
    pair = _crossed_pair({name: levels for name, (levels, _) in coded.items()})
    columns = (*pair, *(name for name in coded if name not in pair))
    levels, keys = zip(*(coded[name] for name in columns), strict=True)
    # A sample would leave each level too few rows, so even the screen is fitted on all of them.
    effects, factors = _cross_fitted(levels, screen.targets, screen.folds % _FOLDS, bool(pair))
    if factors and screen.evidence(_interaction(factors)[screen.rows]) < SIGNIFICANT:
        factors = []
    if factors or screen.evidence(np.sum(effects, axis=0)[screen.rows]) >= SIGNIFICANT:
        effect_tables, factor_tables = (
            tuple(
                cell_table(k, v, (v != 0).sum(axis=1) > 0) for k, v in zip(keys, part, strict=False)
            )
            for part in _fit(levels, screen.targets, slice(None), bool(factors))
        )
        yield RandomEffects(columns, effect_tables, factor_tables), _features(effects, factors)


def _crossed_pair(levels: dict[str, Ints]) -> tuple[str, ...]:
    """The column with the most levels to factorise, and the one that is least nested with it."""
    sizes = {name: int(np.sum(np.bincount(each) >= _FACTOR_ROWS)) for name, each in levels.items()}
    able = sorted((name for name in sizes if sizes[name] > MANY_LEVELS), key=lambda n: -sizes[n])
    cells = {n: len(pd.unique(levels[able[0]] << 32 | levels[n])) for n in able[1:]}
    return (able[0], max(cells, key=cells.__getitem__)) if cells else ()


def _interaction(factors: list[Floats]) -> Floats:
    return np.multiply(*factors).reshape(len(factors[0]), -1, _RANK).sum(axis=2)


def _features(effects: list[Floats], factors: list[Floats]) -> Floats:
    """The whole prediction, the first two columns' effects, and any interaction of those."""
    interaction = [_interaction(factors)] if factors else []
    return np.hstack([np.sum(effects + interaction, axis=0), *effects[:2], *interaction])


def _cross_fitted(
    levels: tuple[Ints, ...], targets: Floats, folds: Ints, factorised: bool
) -> tuple[list[Floats], list[Floats]]:
    """Each row's effects and factors, from a fit without its own fold."""
    fits = [_fit(levels, targets, folds != fold, factorised) for fold in range(_FOLDS)]
    effects, factors = (
        [
            np.array(by_fold)[folds, level]
            for by_fold, level in zip(zip(*part, strict=True), levels, strict=False)
        ]
        for part in zip(*fits, strict=True)
    )
    return effects, factors


def _fit(
    every: tuple[Ints, ...], targets: Floats, rows: Ints | slice, factorised: bool
) -> tuple[list[Floats], list[Floats]]:
    """Each column's effects and factors by level. A level with too few rows has zeros."""
    levels, residuals = [level[rows] for level in every], targets[rows].copy()
    effects = [np.zeros((level.max() + 1, targets.shape[1])) for level in every]
    for _ in range(_SWEEPS):
        # Coarse columns go first, so that a level nested in one keeps only what is its own.
        for level, effect in zip(levels[::-1], effects[::-1], strict=True):
            residuals += effect[level]
            totals = level_totals(level, residuals, len(effect))
            effect[:] = shrunk_means(totals, estimated_prior_rows(totals, residuals))
            effect[totals[:, -1] < MIN_TARGETS] = 0
            residuals -= effect[level]
    if not factorised:
        return effects, []
    shape = len(effects[0]), len(effects[1])
    by_target = [_factorise(each, levels[0], levels[1], shape) for each in residuals.T]
    return effects, [np.hstack(side) for side in zip(*by_target, strict=True)]


def _factorise(
    residuals: Floats, first: Ints, second: Ints, shape: tuple[int, int]
) -> tuple[Floats, Floats]:
    sums, counts = (
        csr_array((each, (first, second)), shape) for each in (residuals, np.ones(len(first)))
    )
    right = np.random.default_rng(0).normal(0, 0.5, (shape[1], _RANK))
    for _ in range(_SWEEPS):
        left = _ridge_by_level(sums, counts, right)
        right = _ridge_by_level(sums.T, counts.T, left)
    return left, right


def _ridge_by_level(sums: csr_array, counts: csr_array, partners: Floats) -> Floats:
    enough = counts.sum(axis=1) >= _FACTOR_ROWS
    squares = (partners[:, :, None] * partners[:, None, :]).reshape(len(partners), -1)
    grams = (counts @ squares)[enough].reshape(-1, _RANK, _RANK) + _PENALTY * np.eye(_RANK)
    factors = np.zeros((len(enough), _RANK))
    factors[enough] = np.linalg.solve(grams, (sums @ partners)[enough, :, None])[:, :, 0]
    return factors
