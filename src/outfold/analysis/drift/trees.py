"""Small gradient-boosted trees on binned rows: the domain classifier, and models of a loss."""

from typing import Any

import lightgbm
import numpy as np

from outfold.analysis.drift.binning import MISSING, UNNAMED, Bins, LevelBins, bin_counts
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import sample_positions

_ROUNDS, _MAX_ROWS = 40, 8_000  # they bound the time, as every batch needs several fits


def common_levels(levels: LevelBins, source: Ints, batch: Ints, least: float) -> Ints:
    """The codes that the smaller table can expect `least` rows of, from both tables' bin counts.

    Choosing by the pooled count treats the tables alike, so the choice itself shows no drift.
    """
    share = (source + batch)[:UNNAMED] / max((source + batch)[:MISSING].sum(), 1)
    sizes = source[:MISSING].sum(), batch[:MISSING].sum()
    surely_named = share * sizes[0] >= 2 * levels.min_rows + 3
    return np.flatnonzero(surely_named & (share * min(sizes) >= least))


def tree_matrix(bins: list[Bins], codes: Ints, sources: int) -> Floats:
    """Codes with NaN if missing, and rare levels merged. The first rows are the source's."""
    matrix = codes.astype(np.float32)
    for position, binning in enumerate(bins):
        if isinstance(binning, LevelBins):
            column = codes[:, position]
            common = common_levels(
                binning, bin_counts(column[:sources]), bin_counts(column[sources:]), 1
            )
            merged = np.zeros(MISSING + 1)
            merged[common] = 1 + np.arange(len(common))
            matrix[:, position] = merged[column]
    matrix[codes == MISSING] = np.nan
    return matrix


def fit_trees(
    bins: list[Bins], matrix: Floats, y: Floats, weights: Floats, seed: int, **options: Any
) -> lightgbm.Booster:
    parameters = {
        "learning_rate": 0.15,
        "num_leaves": 8,
        "max_bin": 31,
        "min_data_in_leaf": int(np.clip(len(y) // 10, 2, 30)),
        "lambda_l2": 10,
        "min_data_per_group": 30,
        "feature_fraction": min(1, 100 / matrix.shape[1]),
        "num_threads": 1,
        "force_col_wise": True,
        "deterministic": True,
        "verbose": -1,
        "seed": seed,
    } | options
    categories = [at for at, binning in enumerate(bins) if isinstance(binning, LevelBins)]
    rows = lightgbm.Dataset(matrix, y, weight=weights, categorical_feature=categories)
    return lightgbm.train(parameters, rows, _ROUNDS)


def batch_log_odds(
    bins: list[Bins], matrix: Floats, sources: int, second_half: Ints, seed: int
) -> tuple[Floats, Floats]:
    """How much likelier each row is in the batch than in the source, and each column's gain.

    Every row is scored by trees that learnt from the other half.
    """
    in_batch = np.arange(len(matrix)) >= sources
    odds, gains = np.zeros(len(matrix)), np.zeros(len(bins))
    for held in (second_half, ~second_half):
        sides = [np.flatnonzero(~held & side) for side in (~in_batch, in_batch)]
        sides = [side[sample_positions(len(side), _MAX_ROWS // 2, seed)] for side in sides]
        smaller = min(map(len, sides))
        if smaller < 5 or not held.any() or not bins:
            continue
        rows = np.concatenate(sides)
        weights = np.concatenate([np.full(len(side), smaller / len(side)) for side in sides])
        trees = fit_trees(bins, matrix[rows], in_batch[rows], weights, seed, objective="binary")
        odds[held] = trees.predict(matrix[held], raw_score=True, num_threads=1)
        gains += trees.feature_importance("gain")
    return odds, gains
