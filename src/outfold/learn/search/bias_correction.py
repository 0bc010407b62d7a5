"""Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018).

Each resample of the out-of-fold predictions redoes every choice, and the rows that it left out
score the result. Nothing is refitted.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, Score, metric_names
from outfold.core.stats import wilson_interval
from outfold.learn.models.linear_model import inverse_link
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.out_of_fold import Blend, OutOfFoldPredictions

# A mean over the rows that a resample leaves out varies this much more than one over all rows.
_OUT_OF_BAG_SPREAD = np.sqrt(np.expm1(1))
_RANKS_ROWS = ("roc_auc", "average_precision")


@dataclass(frozen=True)
class PairedGain:
    """How much lower the ensemble's loss is than a rival's, on the same rows."""

    value: float
    error: float
    rival_loss: float
    freedom: int

    @property
    def significant(self) -> bool:
        """One-sided, at 5%."""
        return bool(self.value > stdtrit(self.freedom, 0.95) * self.error + 1e-12 * self.rival_loss)


@dataclass(frozen=True)
class CorrectedScores:
    scores: dict[str, Score]
    # The headline metric of the very choice that these rows made.
    uncorrected: float
    over_baseline: PairedGain
    # The best candidate that a person can read: its name, its score and the gain over it.
    simple: tuple[str, float, PairedGain] | None


def score_blend(
    out_of_fold: OutOfFoldPredictions,
    blend: Blend,
    metrics: list[Metric],
    rows: Ints | slice = slice(None),
) -> Floats:
    """Each metric, and last the mean loss that the fit follows."""
    lift, base = out_of_fold.lift(blend, rows), out_of_fold.base[rows]
    y, weights = out_of_fold.truth[rows], out_of_fold.weights[rows]
    queries = None if out_of_fold.queries is None else out_of_fold.queries[rows]
    predictions = inverse_link(base + lift, out_of_fold.classes)
    # A fold's base rate is low where its held-out rows' is high, which would bias a pooled ranking.
    level = inverse_link(out_of_fold.base[0] + lift, out_of_fold.classes)
    scores = [
        replace(metric, payoff=blend.payoff, queries=queries).score(
            y, level if metric.name in _RANKS_ROWS else predictions, weights
        )
        for metric in metrics
    ]
    return np.array([*scores, weights @ out_of_fold.row_losses(base + lift, rows) / weights.sum()])


def bias_corrected_scores(
    out_of_fold: OutOfFoldPredictions, blend: Blend, units: Ints, seed: int
) -> CorrectedScores:
    metrics = _reported(out_of_fold.metric)
    simple = [n for n, t in enumerate(out_of_fold.trials) if FAMILIES[t.candidate.family].simple]
    nothing = Blend(blend.stages, np.zeros(len(out_of_fold.trials)))
    _, units = np.unique(units[out_of_fold.scored], return_inverse=True)
    count = units.max() + 1

    def rival_scores(weights: Floats, rows: Ints | slice) -> list[float]:
        rivals = [nothing, out_of_fold.best_alone(simple, weights) if simple else nothing]
        return [score_blend(out_of_fold, rival, [], rows)[-1] for rival in rivals]

    random = np.random.default_rng(seed)
    redone, kept, rivals = [], [], []
    for _ in range(_resamples(out_of_fold)):
        drawn = np.bincount(random.integers(count, size=count), minlength=count)[units]
        weights, left_out = (
            drawn * out_of_fold.weights,
            np.flatnonzero((drawn == 0) & (out_of_fold.weights > 0)),
        )
        if len(left_out) and weights.any():
            redone.append(score_blend(out_of_fold, out_of_fold.choose(weights), metrics, left_out))
            kept.append(score_blend(out_of_fold, blend, metrics, left_out))
            rivals.append(rival_scores(weights, left_out))
    naive = score_blend(out_of_fold, blend, metrics)
    # Measured against the one choice on the same rows, the optimism is free of resampling noise.
    out_of_bag = np.ma.masked_invalid(np.reshape(redone, (-1, len(naive))))
    values = naive + (out_of_bag - np.reshape(kept, out_of_bag.shape)).mean(axis=0).filled(0)
    spreads = out_of_bag.std(axis=0, ddof=1).filled(np.nan)
    baselines = score_blend(
        out_of_fold, out_of_fold.with_decisions(nothing, out_of_fold.weights), metrics
    )
    scores = {
        metric.name: _score(metric, value, spread, baseline, count)
        for metric, value, spread, baseline in zip(
            metrics, values, spreads, baselines, strict=False
        )
    }

    gains = np.reshape(rivals, (-1, 2)) - out_of_bag[:, -1:]
    over_baseline, over_simple = (
        PairedGain(gain, error, values[-1] + gain, max(count - 1, 1))
        for gain, error in zip(
            (baselines[-1] - values[-1], gains[:, 1].mean()),
            gains.std(axis=0, ddof=1).filled(np.inf) / _OUT_OF_BAG_SPREAD,
            strict=True,
        )
    )
    best_simple = None
    if simple:
        best = out_of_fold.with_decisions(
            out_of_fold.best_alone(simple, out_of_fold.weights), out_of_fold.weights
        )
        name = out_of_fold.trials[best.weights.argmax()].candidate.name
        best_simple = name, score_blend(out_of_fold, best, metrics)[0], over_simple
    return CorrectedScores(scores, naive[0], over_baseline, best_simple)


def _reported(headline: Metric) -> list[Metric]:
    others = [
        replace(headline.target.metric(name), costs=headline.costs)
        for name in metric_names(headline.target)
        if name != headline.name and (name != "cost" or headline.costs is not None)
    ]
    return [headline, *others]


def _resamples(out_of_fold: OutOfFoldPredictions) -> int:
    """Fewer on a large panel, where the optimism is slight and each resample is dear."""
    return int(np.clip(400_000 // out_of_fold.base.size, 40, 150))


def _score(metric: Metric, value: float, spread: float, baseline: float, units: int) -> Score:
    value = np.clip(value, metric.lowest, metric.highest)
    reach = stdtrit(max(units - 1, 1), 0.975) * spread
    low, high = value - reach, value + reach
    if metric.highest > 1 and metric.lowest == 0 and value > 0:
        # Losses are skewed to the right, and a sample that misses the tail also looks steadier.
        low, high = value * np.exp(np.clip([-reach / value, reach / value], -5, 5))
    elif (metric.lowest, metric.highest) == (0, 1):
        # Wilson's interval, since no resample of a faultless sample shows a fault.
        least, most = wilson_interval(value, units)
        low, high = np.fmin(low, least), np.fmax(high, most)
    low, high = np.clip([low, high], metric.lowest, metric.highest)
    return Score(metric.name, float(value), float(low), float(high), float(baseline))
