"""Bias correction of the score for model selection, by bootstrap bias-corrected cross-validation.

The method is BBC-CV (Tsamardinos, Greasidou and Borboudakis, 2018). Each resample of the
out-of-fold predictions chooses the blend again (each candidate's stage and weight, and the decision
threshold), and the rows that it left out score the result. Nothing is refitted.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, Score
from outfold.core.stats import wilson_interval
from outfold.learn.models.registry import FAMILIES
from outfold.learn.resampling.few_groups import next_groups_spread
from outfold.learn.search.out_of_fold import ALL, Blend, OutOfFoldPredictions
from outfold.learn.search.period_spread import next_period_spread

# A mean over the rows that a resample leaves out varies this much more than one over all rows.
OUT_OF_BAG_SPREAD = np.sqrt(np.expm1(1))


@dataclass(frozen=True)
class PairedGain:
    """How much lower the ensemble's loss is than a rival's, on the same rows."""

    value: float
    standard_error: float
    rival_loss: float
    degrees_of_freedom: int

    @property
    def significant(self) -> bool:
        """By a one-sided t-test at 5%, and by more than rounding."""
        least = stdtrit(self.degrees_of_freedom, 0.95) * self.standard_error
        return bool(self.value > least + 1e-12 * self.rival_loss)


@dataclass(frozen=True)
class SimpleRival:
    """The best candidate that a person can read."""

    name: str
    score: float
    gain: PairedGain


@dataclass(frozen=True)
class CorrectedScores:
    scores: dict[str, Score]
    # The headline metric of the very blend that these rows chose.
    uncorrected: float
    over_baseline: PairedGain
    simple: SimpleRival | None
    # The headline metric on a batch that repeats training rows as often as the table does.
    with_duplicates: Score | None = None


def score_blend(
    oof: OutOfFoldPredictions, blend: Blend, metrics: list[Metric], rows: Ints | slice = ALL
) -> Floats:
    """Each metric, and last the mean of the loss that was fitted."""
    problem, positions = oof.context.problem, oof.scored[rows]
    margins, weights = oof.blended(blend, rows), oof.weights[rows]
    predictions = oof.loss.inverse_link(oof.base[rows] + margins)
    # A fold's base rate is low where its held-out rows' is high, which would bias a pooled AUC.
    on_one_base = oof.loss.inverse_link(oof.base[0] + margins)
    scores = [
        replace(metric, payoff=blend.payoff, queries=problem.queries_of(positions)).score(
            problem.y[positions], on_one_base if metric.ranks_rows else predictions, weights
        )
        for metric in metrics
    ]
    return np.array([*scores, weights @ oof.row_losses(margins, rows) / weights.sum()])


def bias_corrected_scores(
    oof: OutOfFoldPredictions,
    blend: Blend,
    units: Ints,
    seed: int,
    over_time: bool = False,
    grouped: bool = False,
) -> CorrectedScores:
    """`units` numbers the groups of dependent rows, which the bootstrap draws whole.

    If the folds follow time, the interval is for the score of one more period of a fold's length.
    If they hold out groups and those are few, it is for one more batch of groups.
    """
    metrics = _reported_metrics(oof)
    simple = [n for n, each in enumerate(oof.results) if FAMILIES[each.candidate.family].simple]
    no_features = Blend(blend.stages, np.zeros(len(oof.results)))
    _, units = np.unique(units[oof.scored], return_inverse=True)
    count = units.max() + 1

    def rival_losses(weights: Floats, rows: Ints) -> list[float]:
        rivals = [no_features, oof.best_alone(simple, weights) if simple else no_features]
        return [score_blend(oof, rival, [], rows)[-1] for rival in rivals]

    random = np.random.default_rng(seed)
    chosen_again, as_chosen, rivals = [], [], []
    for _ in range(resample_count(oof)):
        drawn = np.bincount(random.integers(count, size=count), minlength=count)[units]
        weights, unseen = drawn * oof.weights, np.flatnonzero((drawn == 0) & (oof.weights > 0))
        if len(unseen) and weights.any():
            chosen_again.append(score_blend(oof, oof.choose(drawn), metrics, unseen))
            as_chosen.append(score_blend(oof, blend, metrics, unseen))
            rivals.append(rival_losses(weights, unseen))
    uncorrected = score_blend(oof, blend, metrics)
    # Measured against the one blend on the same rows, the optimism is free of resampling noise.
    out_of_bag = np.ma.masked_invalid(np.reshape(chosen_again, (-1, len(uncorrected))))
    optimism = (out_of_bag - np.reshape(as_chosen, out_of_bag.shape)).mean(axis=0).filled(0)
    values, spreads = uncorrected + optimism, out_of_bag.std(axis=0, ddof=1).filled(np.nan)
    if over_time and len(splits := oof.context.splits[: len(oof.results[0].folds)]) > 2:
        folds = [np.searchsorted(oof.scored, test) for _, test in splits]
        # The earliest fold comes last. Its model had too few rows to be like the delivered one.
        folds = folds[: max(len(folds) - 1, 3)]
        by_fold = np.array([score_blend(oof, blend, metrics, rows) for rows in folds])
        spreads = np.fmax(spreads, next_period_spread(by_fold, count))
    if grouped:
        errors = out_of_bag.std(axis=0, ddof=1).filled(np.nan) / OUT_OF_BAG_SPREAD
        spreads = np.fmax(spreads, next_groups_spread(errors, count))
    baselines = score_blend(oof, oof.with_threshold(no_features, oof.weights), metrics)
    trials = len(units) if over_time and not grouped else count
    scores = {
        metric.name: with_interval(metric, values[n], spreads[n], baselines[n], count, trials)
        for n, metric in enumerate(metrics)
    }

    gains = np.reshape(rivals, (-1, 2)) - out_of_bag[:, -1:]
    over_baseline, over_simple = (
        PairedGain(gain, error, values[-1] + gain, max(count - 1, 1))
        for gain, error in zip(
            (baselines[-1] - values[-1], gains[:, 1].mean()),
            gains.std(axis=0, ddof=1).filled(np.inf) / OUT_OF_BAG_SPREAD,
            strict=True,
        )
    )
    rival = None
    if simple:
        best = oof.with_threshold(oof.best_alone(simple, oof.weights), oof.weights)
        name = oof.results[best.weights.argmax()].candidate.name
        rival = SimpleRival(name, score_blend(oof, best, metrics)[0], over_simple)
    return CorrectedScores(scores, uncorrected[0], over_baseline, rival)


def _reported_metrics(oof: OutOfFoldPredictions) -> list[Metric]:
    headline, target = oof.metric, oof.context.problem.target
    others = [
        replace(target.metric(each.name), costs=headline.costs)
        for each in target.type.metrics
        if each.name != headline.name and (each.name != "cost" or headline.costs is not None)
    ]
    return [headline, *others]


def resample_count(oof: OutOfFoldPredictions) -> int:
    """Fewer for many rows, where the optimism is slight and each resample is dear."""
    # The weights are tuned to a user's metric by a hundred or more calls in each resample.
    return int(np.clip(400_000 // oof.base.size, 40, 40 if oof.metric.is_custom else 150))


def with_interval(
    metric: Metric, value: float, spread: float, baseline: float, units: int, trials: int = 0
) -> Score:
    """`trials` are the outcomes behind a share, if more than `units`.

    A group's rows may all share one outcome, but a block of time holds many.
    """
    value = np.clip(value, metric.lowest, metric.highest)
    reach = stdtrit(max(units - 1, 1), 0.975) * spread
    low, high = value - reach, value + reach
    if metric.highest > 1 and metric.lowest == 0 and value > 0:
        # Losses are skewed to the right, and a sample that misses the tail also looks steadier.
        low, high = value * np.exp(np.clip([-reach / value, reach / value], -5, 5))
    elif (metric.lowest, metric.highest) == (0, 1):
        # Wilson's interval, since no resample of a faultless sample shows a fault.
        least, most = wilson_interval(value, trials or units)
        low, high = np.fmin(low, least), np.fmax(high, most)
    low, high = np.clip([low, high], metric.lowest, metric.highest)
    return Score(metric.name, float(value), float(low), float(high), float(baseline))
