"""A trained model's score on some of its held-out rows, with a bootstrap interval."""

from dataclasses import replace

import numpy as np

from outfold.learn.resampling.folds import Folds
from outfold.learn.search.bias_correction import OUT_OF_BAG_SPREAD, with_interval
from outfold.learn.trained import TrainingResult

MIN_ROWS = 100  # the fewest that calibrate a 99% interval
_RESAMPLES = 60  # enough for a standard deviation


def on_subset(trained: TrainingResult, folds: Folds, seed: int) -> TrainingResult | None:
    """`folds` are its own, with fewer rows to score. None if too few of those were scored."""
    kept = np.isin(trained.scored, np.concatenate([test for _, test in folds.splits]))
    if kept.sum() < MIN_ROWS:
        return None
    metric, whole, held_out = trained.metric, trained.score, trained.held_out
    y, weights = trained.problem.y[trained.scored], trained.problem.weights[trained.scored]
    # The correction for model selection is taken to be the same as on all rows.
    optimism = whole.value - metric.score(y, held_out, weights)
    y, weights, held_out = y[kept], weights[kept], held_out[kept]
    units = np.unique(folds.units[trained.scored[kept]], return_inverse=True)[1]
    count = units.max() + 1
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    resampled = np.ma.masked_invalid([metric.score(y, held_out, weights * n[units]) for n in draws])
    value = metric.score(y, held_out, weights) + optimism
    if not np.isfinite(value):
        return None  # as an AUC over one class is
    # As wide as the headline's interval would be on so many rows, and never narrower under time.
    spread = float(resampled.std()) * OUT_OF_BAG_SPREAD
    if folds.time_column is not None:
        spread = max(spread, (whole.high - whole.low) / 4)
    trials = len(y) if folds.kind == "time" else count
    score = with_interval(metric, value, spread, whole.baseline, count, trials)
    return replace(
        trained, folds=folds, scored=trained.scored[kept], held_out=held_out, score=score
    )
