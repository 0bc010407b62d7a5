"""Screen a fold's optional features by their gain in a small booster, against shuffled shadows."""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.stats import sample_positions
from outfold.learn.features.cross_fitting import target_matrix
from outfold.learn.features.encoder import fit_encoder

# These bound the time to about a second.
_MAX_CELLS, _MIN_ROWS, _MAX_ROWS, _MAX_TARGETS = 2_000_000, 5000, 60_000, 3
# One feature is kept for so many rows, within limits: more add noise and time, and little else.
_ROWS_A_FEATURE, _FEWEST, _MOST = 25, 6, 30
# A low bar, since a weak feature may still help the model, which sees more rows.
_SHADOWS, _SHADOW_QUANTILE = 16, 0.25
# The many features that share the rest of the gain slow every model down, for nothing.
_MOST_OF_THE_GAIN = 0.97
_BOOSTER = {
    "learning_rate": 0.12,
    "num_leaves": 12,
    "feature_fraction": 0.3,
    "lambda_l2": 10,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_ROUNDS = 60
_FAR = 4  # standard deviations; a few targets beyond would choose all the features


def screened(problem: Problem, seed: int) -> Problem:
    """The same rows, with only those optional features that do better than the weaker shadows."""
    optional = [name for name in problem.features if name in problem.optional]
    if not optional:
        return problem
    most = int(np.clip(_MAX_CELLS // problem.features.shape[1], _MIN_ROWS, _MAX_ROWS))
    sample = problem.take(sample_positions(len(problem), most, seed))
    encoder, encoded = fit_encoder(sample.features, seed, sample)
    sources, random = np.array(encoder.sources, dtype=object), np.random.default_rng(seed)
    copied = random.choice(np.flatnonzero(np.isin(sources, optional)), _SHADOWS)
    x = np.hstack([encoded.values, random.permuted(encoded.values[:, copied], axis=0)])
    gains = _gains(x, sample, seed)

    by_feature = pd.Series(gains[:-_SHADOWS], sources).groupby(level=0, sort=False).sum()
    ranked = by_feature[optional].sort_values(ascending=False, kind="stable")
    useful = int((ranked > np.quantile(gains[-_SHADOWS:], _SHADOW_QUANTILE)).sum())
    useful = min(useful, int((ranked.cumsum() - ranked < _MOST_OF_THE_GAIN * ranked.sum()).sum()))
    count = min(useful, int(np.clip(len(problem) // _ROWS_A_FEATURE, _FEWEST, _MOST)))
    # A model needs some column, even where all are useless.
    count = max(count, len(optional) == problem.features.shape[1])
    return problem.using([*ranked.index[:count], *problem.target.monotone])


def _gains(x: Floats, sample: Problem, seed: int) -> Floats:
    import lightgbm

    leaf = int(np.clip(len(sample) // 30, 2, 40))
    objective = "binary" if sample.target.classes else "l2"
    parameters = _BOOSTER | {"objective": objective, "min_data_in_leaf": leaf, "seed": seed}
    rows, gains = (
        lightgbm.Dataset(x, weight=sample.weights, params=parameters),
        np.zeros(x.shape[1]),
    )
    for target in target_matrix(sample).T[:_MAX_TARGETS]:
        label = target > 0 if sample.target.classes else sample.centred(target).clip(-_FAR, _FAR)
        booster = lightgbm.train(parameters, rows.set_label(label), _ROUNDS)
        gains += booster.feature_importance("gain")
    return gains
