"""Importance weighting for covariate shift, by entropy balancing (Hainmueller 2012)."""

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import (
    MISSING,
    UNNAMED,
    BinnedTable,
    Bins,
    LevelBins,
    as_numbers,
    bin_counts,
)
from outfold.analysis.drift.sampling import halves, sample_size
from outfold.analysis.drift.time_columns import find_batch_time_columns
from outfold.analysis.drift.trees import batch_log_odds, fit_trees, tree_matrix
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import sample_positions

# Training on fewer effective rows than this share costs more than matching the batch gains.
_MIN_EFFECTIVE_SHARE = 0.25
_MAX_BALANCED, _CHUNK = 20, 200_000  # bounds on time and memory


def importance_weights(source: pd.DataFrame, batch: pd.DataFrame, seed: int = 0) -> Floats:
    """A weight for each source row, with a mean of 1; all 1 if the tables cannot be told apart."""
    source = source[[name for name in source if name in batch]]
    most = sample_size(source.shape[1])
    batch = batch.take(sample_positions(len(batch), most, seed))
    binned = BinnedTable.of(source.take(sample_positions(len(source), most, seed)))
    time_columns, names = find_batch_time_columns(binned, batch), []
    for (name, binning), codes in zip(binned.bins.items(), binned.encode(batch).T, strict=True):
        # Weights can match a column only if most of the batch has values that the source has.
        outside = codes == UNNAMED
        if not isinstance(binning, LevelBins):
            outside = binning.excess(as_numbers(batch[name])) > 0
        if name not in time_columns and outside.mean() < 0.5 and (codes != MISSING).any():
            names.append(name)
    binned = binned.select(names)
    bins, n = list(binned.bins.values()), len(binned)
    codes = np.vstack([binned.codes, binned.encode(batch)])

    second_half = halves(np.arange(len(codes)), seed)
    odds, _ = batch_log_odds(bins, tree_matrix(bins, codes, n), n, second_half, seed)
    summaries = shifted_features(bins, codes, n, least=np.sqrt(8 + 2 * np.log(4 * len(bins) + 1)))
    if odds[n:].mean() - odds[:n].mean() > 3 * odds.std() * np.sqrt(1 / n + 1 / len(batch)):
        summaries = np.column_stack([summaries, odds])
    if not summaries.shape[1]:
        return np.ones(len(source))
    weights = entropy_balancing(summaries[:n], summaries[n:].mean(axis=0), 0.02)
    if n < len(source):
        weights = _extended(weights, binned, source, seed)
    weights = np.maximum(weights, 1e-3)
    while effective_rows(weights) < _MIN_EFFECTIVE_SHARE * len(weights):
        weights = weights**0.9
    return weights / weights.mean()


def shifted_features(bins: list[Bins], codes: Ints, sources: int, least: float) -> Floats:
    """The stacked rows' ranks, spreads, levels and missingness whose means differ the most.

    Only those that are at least `least` standard errors apart.
    """
    found = []
    for at, binning in enumerate(bins):
        ours, theirs = bin_counts(codes[:sources, at]), bin_counts(codes[sources:, at])
        shares, offsets = (ours + theirs) / len(codes), theirs / theirs.sum() - ours / sources
        singled = [MISSING]
        if isinstance(binning, LevelBins):
            singled += np.flatnonzero(ours[:UNNAMED] >= 20)[:30].tolist()
        scores = (np.arange(MISSING + 1) == np.array(singled)[:, None]).astype(float)
        if not isinstance(binning, LevelBins):
            known = np.append(shares[:MISSING], 0)
            ranks = np.append((known.cumsum() - known / 2 - known.sum() / 2)[:MISSING], 0)
            scores = np.vstack([scores, ranks, ranks**2])
        variance = (scores**2 @ shares - (scores @ shares) ** 2) * (1 / sources + 1 / theirs.sum())
        errors = np.abs(scores @ offsets) / np.sqrt(np.maximum(variance, 1e-12))
        found += [
            (error, at, row) for error, row in zip(errors, scores, strict=True) if error >= least
        ]
    found.sort(key=lambda entry: -entry[0])
    columns = [row[codes[:, at]] for _, at, row in found[:_MAX_BALANCED]]
    return np.column_stack(columns) if columns else np.empty((len(codes), 0))


def entropy_balancing(summaries: Floats, wanted: Floats, slack: Floats | float) -> Floats:
    """The most even weights, by entropy, that give the summaries their wanted means.

    `slack` is a ridge for each summary: with more of it, that mean is matched more loosely.
    It keeps the weights finite when no weights could reach the wanted means.
    """
    spread = summaries.std(axis=0)
    varies = spread > 1e-9 * np.abs(summaries).max(axis=0, initial=0)
    offsets = ((summaries - wanted)[:, varies] / spread[varies]).astype(float).clip(-1e3, 1e3)
    ridge = np.broadcast_to(slack, varies.shape)[varies]

    def tilted(tilt: Floats) -> tuple[float, Floats]:
        exponents = offsets @ tilt
        weights = np.exp(exponents - exponents.max())
        total = weights.sum()
        return exponents.max() + np.log(total) + ridge @ tilt**2 / 2, weights / total

    tilt = np.zeros(len(ridge))
    value, weights = tilted(tilt)
    for _ in range(30):
        mean = weights @ offsets
        curvature = ((offsets - mean).T * weights) @ (offsets - mean) + np.diag(ridge)
        step = np.linalg.solve(curvature, mean + ridge * tilt)
        while (tried := tilted(tilt - step))[0] > value + 1e-9 * (1 + abs(value)):
            step /= 2
        tilt, gain, (value, weights) = tilt - step, value - tried[0], tried
        if gain < 1e-9:
            break
    return weights * len(weights)


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _extended(weights: Floats, binned: BinnedTable, source: pd.DataFrame, seed: int) -> Floats:
    """Weights for every row of a long table, from trees that imitate those of its sample."""
    bins, ones = list(binned.bins.values()), np.ones(len(weights))
    logs = np.log(np.maximum(weights, 1e-3))
    trees = fit_trees(bins, binned.codes.astype(np.float32), logs, ones, seed, num_leaves=31)
    parts = (source[start : start + _CHUNK] for start in range(0, len(source), _CHUNK))
    coded = (binned.encode(part).astype(np.float32) for part in parts)
    return np.exp(np.concatenate([trees.predict(part) for part in coded]))
