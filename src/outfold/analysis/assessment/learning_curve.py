"""The learning curve of the probe model, with a bias-variance decomposition of its error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from outfold.analysis.probe import (
    MAX_COLUMNS,
    as_score,
    eligible_rows,
    score_name,
    stratified_sample,
    with_features,
    with_strongest_features,
)
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.problem import Problem, Target
from outfold.core.problem_types.classification import MIN_PROBABILITY
from outfold.core.rounding import figure
from outfold.core.stats import clustered_margin
from outfold.learn.models.probe_model import fit_probe_model
from outfold.learn.resampling.folds import Folds

CODE = "more_rows"
# Each size is half the next, so that two models can be fitted on rows that do not overlap.
SIZES = 4
MIN_ROWS = 10  # of the smallest size; a booster learns nothing from fewer
MAX_CELLS = 200_000  # bounds the time
# Folds are added until this many rows are scored.
ENOUGH_SCORED, MAX_FOLDS = 500, 2
# The gain from doubling the rows that is worth collecting them for.
WORTHWHILE = 0.01


@dataclass(frozen=True)
class LearningCurve:
    target: Target
    finding: Finding
    rows: Ints
    # Mean log loss or squared error on held-out rows.
    losses: Floats
    # The part of the loss that comes from which rows were drawn. NaN at the largest size.
    variances: Floats

    @property
    def scores(self) -> Floats:
        return np.array([as_score(loss, self.target) for loss in self.losses])

    @property
    def biases(self) -> Floats:
        """Bias and noise together: one table cannot separate them."""
        return self.losses - self.variances


def learning_curve(problem: Problem, folds: Folds, seed: int = 0) -> LearningCurve:
    rng = np.random.default_rng(seed)
    eligible = np.zeros(len(problem), dtype=bool)
    eligible[eligible_rows(problem)] = True
    most = MAX_CELLS // int(np.clip(problem.features.shape[1], 10, MAX_COLUMNS))
    splits = [(a[eligible[a]], b[eligible[b]]) for a, b in folds.splits[-MAX_FOLDS:][::-1]]
    splits = [(train, test) for train, test in splits if len(test)]
    splits = splits[:1] if splits and len(splits[0][1]) >= ENOUGH_SCORED else splits
    largest = min(most, min((len(train) for train, _ in splits), default=0))
    sizes = [largest >> step for step in range(SIZES) if largest >> step >= MIN_ROWS][::-1]
    if len(sizes) < 2 or sum(len(test) for _, test in splits) < 5:
        finding = Finding(CODE, "not_run", "Too few rows to draw a learning curve.")
        return LearningCurve(problem.target, finding, np.arange(0), np.zeros(0), np.zeros(0))

    parts, tested = [], []
    for train, test in splits:
        tested.append(rng.permutation(test)[:most])
        # More rows means more groups, so groups are drawn whole.
        rank = rng.permutation(folds.units.max() + 1)[folds.units[train]] + rng.random(len(train))
        if folds.kind == "time":
            rank = rng.random(len(train))
        drawn = np.argpartition(rank, largest - 1)[:largest]
        pool = problem.take(train[drawn[np.argsort(rank[drawn])]])
        parts.append(_measure(pool, problem.take(tested[-1]), sizes, seed))
    losses, variances = np.concatenate(parts, axis=2)
    scored = np.concatenate(tested)
    weights = problem.weights[scored] + 1e-12
    weights = weights / weights.sum()

    gains = (losses[-2] - losses[-1]) * weights
    margin = clustered_margin(gains - weights * gains.sum(), folds.units[scored], 0.95)
    curve = losses @ weights
    finding = _finding(problem.target, sizes, curve, margin, capped=largest == most)
    return LearningCurve(problem.target, finding, np.array(sizes), curve, variances @ weights)


def _measure(pool: Problem, test: Problem, sizes: list[int], seed: int) -> Floats:
    """Each test row's loss and variance at each size, as (2, sizes, rows)."""
    if pool.features.shape[1] > MAX_COLUMNS:
        _, sample = stratified_sample(pool, seed)
        pool = with_features(pool, with_strongest_features(sample).features)
    measured = np.full((2, len(sizes), len(test)), np.nan)
    for step, size in enumerate(sizes):
        draws = [np.arange(start, start + size) for start in (0, size) if start + size <= len(pool)]
        predictions = [
            fit_probe_model(pool.take(rows), seed).predict(test.features) for rows in draws
        ]
        measured[:, step] = split_loss(test.y, np.array(predictions), test.target)
    return measured


def split_loss(y: Floats, predictions: Floats, target: Target) -> tuple[Floats, Floats]:
    """Each row's mean loss over models fitted on separate rows, and the variance within it.

    Variance is what averaging the models would save, scaled up from this many to infinitely many.
    For log loss the average is the normalised geometric mean, which makes the split exact.
    """
    loss = np.mean([target.row_losses(y, each) for each in predictions], axis=0)
    if len(predictions) < 2:
        return loss, np.full(len(y), np.nan)
    centre = predictions.mean(axis=0)
    if target.classes:
        centre = softmax(np.log(np.maximum(predictions, MIN_PROBABILITY)).mean(axis=0), axis=1)
    return loss, (loss - target.row_losses(y, centre)) * len(predictions) / (len(predictions) - 1)


def _finding(
    target: Target, sizes: list[int], losses: Floats, margin: float, capped: bool
) -> Finding:
    half, full = (as_score(loss, target) for loss in losses[-2:])
    low, gain, high = (
        1 - as_score(max(losses[-1] + shift, 0.0), target) / max(half, 1e-300)
        for shift in (margin, 0.0, -margin)
    )
    if full >= half and half < 1e-12 or high < 2 * WORTHWHILE and gain < WORTHWHILE:
        verdict = "More rows are unlikely to help much; better features might."
    elif low > 0 and gain >= WORTHWHILE:
        verdict = "More rows would probably help."
    else:
        verdict = "It is unclear whether more rows would help."
    message = (
        f"{verdict} Going from {sizes[-2]:,} to {sizes[-1]:,} training rows took a small "
        f"gradient-boosted model's {score_name(target)} from {figure(half)} to {figure(full)}."
    )
    if capped:
        message += " The table is larger than that, so any further gain is likely to be smaller."
    return Finding(CODE, "passed", message, value=float(gain), threshold=WORTHWHILE)
