"""How far synthetic records are from their rows, measured while the rows are still at hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.binning import BinnedTable, Distortion, rank_scores
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence
from outfold.analysis.drift.joint_tests import classifier_two_sample_test
from outfold.analysis.drift.sampling import halves
from outfold.analysis.drift.synthetic import synthesise
from outfold.analysis.drift.trees import batch_log_odds, tree_matrix
from outfold.core.arrays import Floats, Ints

# A smaller error in a correlation is no step toward an alarm, which needs 0.2 by default.
_MIN_ERROR = 0.03
# Bounds on the time and on the size of the model. The largest errors are corrected.
_MAX_COLUMNS, _MAX_PAIRS = 2_000, 100_000
# With twice the rows to learn from, the classifier parts the tables by up to twice the distance.
_WITH_ALL_ROWS = 2
# An AUC of 1 would leave no room above it.
_HIGHEST_AUC = 0.999


def measure_distortion(
    real: BinnedTable,
    synthetic: BinnedTable,
    units: Ints,
    scored: Ints,
    predictions: Floats,
    generator: np.random.Generator,
) -> Distortion:
    # Shuffling weakens correlations most where a column has few values.
    names = sorted(real.ordered, key=lambda name: len(np.unique(real.select([name]).codes)))
    names = names[:_MAX_COLUMNS]
    gaps = np.triu(_correlations(real.select(names)) - _correlations(synthetic.select(names)), 1)
    pairs = np.argwhere(np.abs(gaps) >= max(_MIN_ERROR, len(real) ** -0.5))
    pairs = pairs[np.argsort(-np.abs(gaps[tuple(pairs.T)]), kind="stable")[:_MAX_PAIRS]]
    auc = _auc_without_drift(real, units, scored, predictions, generator)
    return Distortion(auc, tuple(names), pairs.astype(np.int32), gaps[tuple(pairs.T)])


def _correlations(binned: BinnedTable) -> Floats:
    ranks = rank_scores(binned.codes)
    ranks /= np.maximum(ranks.std(axis=0), 1e-6)
    return ranks.T @ ranks / len(ranks)


def _auc_without_drift(
    real: BinnedTable,
    units: Ints,
    scored: Ints,
    predictions: Floats,
    generator: np.random.Generator,
) -> float:
    """The classifier test of half of the rows against records made from the other half."""
    seed = int(generator.integers(2**31))
    in_batch = halves(units, seed)
    kept = ~in_batch[scored]
    if not kept.any() or not in_batch.any():
        return 0.5
    source = synthesise(
        replace(real, codes=real.codes[~in_batch]),
        pd.factorize(units[~in_batch])[0],
        np.cumsum(~in_batch)[scored[kept]] - 1,
        predictions[kept],
        generator,
    )[0]
    codes, bins = np.vstack([source.codes, real.codes[in_batch]]), list(real.bins.values())
    count, dependence = len(source), RowDependence(units[~in_batch], units[in_batch])
    second_half = dependence.second_half(count, len(codes), seed)
    odds, _ = batch_log_odds(bins, tree_matrix(bins, codes, count), count, second_half, seed)
    auc, _ = classifier_two_sample_test(
        odds, count, second_half, RowDependence(), DesignEffect(*np.ones((2,)))
    )
    return float(np.clip(special.ndtr(special.ndtri(auc) * _WITH_ALL_ROWS), 0.5, _HIGHEST_AUC))
