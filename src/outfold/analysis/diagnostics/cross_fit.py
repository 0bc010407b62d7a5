"""Out-of-fold predictions for `diagnose`, which has no model search to borrow them from.

Finding label errors needs better probabilities than the probe model gives, so this blends linear
and boosted fits by greedy ensemble selection (Caruana et al., 2004).
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.design_matrix import assign_folds
from outfold.analysis.diagnostics.residual_outliers import ROWS_FOR_A_TREND
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.learn.features.dense import fit_dense
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.models.families.boosting import fit_boosting
from outfold.learn.models.families.linear import fit_linear
from outfold.learn.models.family import FittedModel
from outfold.learn.models.target_transform import coded_rows
from outfold.learn.resampling.folds import Folds, splits_of
from outfold.learn.selection.screening import response, strongest, unit_columns

# Rows x columns x outputs that a model is fitted to. Every row is still predicted.
_TRAINING_CELLS = 600_000
# These bound the time and memory: rows, columns, and cells that are predicted at once.
_MAX_FOR_A_SECOND_PASS, _MAX_FOR_TREES, _BLOCK_CELLS = 50_000, 150, 2_000_000
_BLENDING_ROWS, _BLENDING_STEPS = 4_000, 8  # few weights are fitted, so a sample is enough


class _Stages:
    """Linear fits and boosted trees of rising flexibility, fitted to one fold's training rows."""

    def __init__(self, training: Problem, seed: int) -> None:
        self.encoder, encoded = fit_encoder(training.features, seed, training)
        self.dense = fit_dense(self.encoder, encoded, unskewed=True)
        self.coding, rows = coded_rows(
            encoded.values, training.y, training.weights, training.target
        )
        dense_rows = replace(rows, x=self.dense.transform(encoded))
        self.linear = list(fit_linear(dense_rows, (300.0, 30.0, 3.0)))
        self.columns = _for_trees(encoded.values, training)
        rows = replace(rows, seed=seed, categorical=encoded.categorical).narrowed(self.columns)
        share = min(0.9, 4 / rows.x.shape[1] ** 0.5)
        # Each round grows a tree for each class, so many classes get fewer rounds.
        rounds = [count // int(np.clip(rows.classes // 10, 1, 4)) for count in (25, 50, 100)]
        self.trees = [
            *fit_boosting(rows, rounds=rounds, pace=2.0, feature_fraction=share),
            *fit_boosting(
                rows, rounds=rounds[1:], pace=2.5, max_bin=63, extra_trees=True, ordered_levels=True
            ),
        ]

    def predict(self, problem: Problem, rows: Ints, stages: Iterable[int] | None = None) -> Floats:
        encoded = self.encoder.encode(problem.features.take(rows))
        dense = self.dense.transform(encoded)
        models: list[tuple[FittedModel, Floats]] = [(model, dense) for model in self.linear]
        narrow = encoded.values[:, self.columns]
        models += [(model, narrow) for model in self.trees]
        chosen = models if stages is None else [models[stage] for stage in stages]
        return np.array([self.coding.decode(model.predict(x)) for model, x in chosen])


def _for_trees(values: Floats, training: Problem) -> Ints:
    """All columns or, of a wide table, those most correlated with the target."""
    if values.shape[1] <= _MAX_FOR_TREES:
        return np.arange(values.shape[1])
    filled = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()
    basis = response(training.y, training.target)
    return np.sort(strongest(unit_columns(filled), basis, _MAX_FOR_TREES))


def cross_fit(problem: Problem, folds: Folds, seed: int) -> tuple[Ints, Floats] | None:
    """A blend of linear and boosted fits for every row, or None if the table is unfit for one."""
    fewest = 20 if problem.target.classes else ROWS_FOR_A_TREND
    reviewed = problem.target.type.supports("model_review")
    if len(problem) < fewest or not reviewed or problem.features.empty:
        return None
    first = _predict(problem, folds, seed)
    if first is None:
        return None
    if problem.target.classes and len(problem) <= _MAX_FOR_A_SECOND_PASS:
        # Wrong labels blur the model that should expose them, so a second one downweights them.
        belief = first[np.arange(len(problem)), problem.y] / first.max(axis=1)
        reweighted = replace(problem, weights=problem.weights * np.minimum(4 * belief, 1))
        if (second := _predict(reweighted, folds, seed + 1)) is not None:
            first = (first + second) / 2
    return np.arange(len(problem)), first


def _predict(problem: Problem, folds: Folds, seed: int) -> Floats | None:
    random = np.random.default_rng(seed)
    most = max(_TRAINING_CELLS // (problem.features.shape[1] * problem.target.outputs), 2_000)
    # Whole units are held out, but not forward in time, which would leave early rows unjudged.
    parts = 2 if len(problem) > 2 * most else max(len(folds.splits), 2)
    splits = splits_of(assign_folds(folds.units, parts, random))
    fits = []
    for train, _ in splits:
        some = random.permutation(train[problem.weights[train] > 0])
        training = problem.take(np.sort(some[:most]))
        if np.ptp(training.y) == 0 or training.features.head(1_000).nunique().max() < 2:
            return None
        fits.append(_Stages(training, seed))
    samples = [random.permutation(test)[:_BLENDING_ROWS] for _, test in splits]
    stages = [fit.predict(problem, rows) for fit, rows in zip(fits, samples, strict=True)]
    shares = _blend(np.concatenate(stages, axis=1), problem.take(np.concatenate(samples)))
    used = np.flatnonzero(shares)
    predictions = np.empty((len(problem), problem.target.outputs))
    for fit, (_, test) in zip(fits, splits, strict=True):
        blocks = 1 + len(test) * problem.features.shape[1] // _BLOCK_CELLS
        for rows in np.array_split(test, blocks):
            predictions[rows] = np.tensordot(shares[used], fit.predict(problem, rows, used), 1)
    return predictions


def _blend(stages: Floats, problem: Problem) -> Floats:
    """Each stage's share of the average, by adding the one that helps most, again and again."""
    counts, total = np.zeros(len(stages)), np.zeros(stages.shape[1:])
    for step in range(1, _BLENDING_STEPS + 1):
        losses = [problem.target.row_losses(problem.y, (total + one) / step) for one in stages]
        best = np.argmin(np.array(losses) @ problem.weights)
        counts[best] += 1
        total += stages[best]
    return counts / _BLENDING_STEPS
