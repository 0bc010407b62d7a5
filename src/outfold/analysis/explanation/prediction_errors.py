"""Held-out errors: calibration curve, ROC and precision-recall curves, confusion and residuals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.core.stats import sample_positions, wilson_interval
from outfold.learn.trained import TrainingResult

_MAX_ROWS = 200_000  # bounds the time; more would not change a plot
_MAX_BINS, _ROWS_A_BIN = 10, 25  # of the calibration curve, so that each bin's share is readable


@dataclass(frozen=True)
class HeldOutSample:
    target: Target
    rows: Ints
    y: Floats
    predictions: Floats
    weights: Floats


def held_out_sample(trained: TrainingResult) -> HeldOutSample:
    problem, kept = trained.problem, sample_positions(len(trained.scored), _MAX_ROWS, 0)
    at, predictions = trained.scored[kept], trained.held_out[kept]
    return HeldOutSample(
        problem.target, problem.rows[at], problem.y[at], predictions, problem.weights[at]
    )


def residual_summary(predicted: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The median and 90% absolute error; by bin, the prediction, mean error and middle 80%."""
    bins = np.array_split(np.argsort(predicted), int(np.clip(len(errors) // 40, 1, 15)))
    centres = np.array([(np.median(predicted[rows]), errors[rows].mean()) for rows in bins])
    bands = np.array([np.quantile(errors[rows], [0.1, 0.9]) for rows in bins])
    return np.quantile(np.abs(errors), [0.5, 0.9]), np.hstack([centres, bands]).T


def calibration_curve(probabilities: Floats, happened: Ints, weights: Floats) -> tuple[Floats, ...]:
    """Over bins: the mean probability, the observed share, and the ends of its 95% interval."""
    count = int(np.clip(len(happened) // _ROWS_A_BIN, 2, _MAX_BINS))
    # Bins of equal width would be empty where one class is rare, and bins of equal size would put
    # all confident rows in one. So the cuts fall evenly on the mean of the two scales.
    distinct, which, sizes = np.unique(probabilities, return_inverse=True, return_counts=True)
    scale = (np.cumsum(sizes) - sizes / 2) / len(which) + distinct / (distinct[-1] or 1)
    bins = np.minimum(scale / 2 * count, count - 1).astype(int)[which]
    sums = np.array([np.bincount(bins, weights * v) for v in (1, probabilities, happened, weights)])
    total, predicted, observed, squares = sums[:, sums[0] > 0]
    share = observed / total
    return predicted / total, share, *wilson_interval(share, total**2 / squares)


def roc_and_precision(probabilities: Floats, happened: Ints, weights: Floats) -> tuple[Floats, ...]:
    """The false positive rate, recall and precision at every threshold, from the highest down."""
    alarms, recall, _ = roc_curve(
        happened, probabilities, sample_weight=weights, drop_intermediate=False
    )
    hits, misses = recall[1:] * (weights @ happened), alarms[1:] * (weights @ ~happened)
    precision = hits / (hits + misses)
    return alarms, recall, np.r_[precision[0], precision]


def class_errors(trained: TrainingResult) -> tuple[Ints, pd.DataFrame]:
    """The confusion matrix, and each class's recall and precision with the lowest recall first.

    The matrix counts rows. Recall and precision are weighted, as the score is.
    """
    problem, rows = trained.problem, trained.scored
    names, count = [str(label) for label in problem.target.classes], problem.target.outputs
    cells = problem.y[rows] * count + trained.ensemble.decide(trained.held_out)
    confusion, weighted = (
        np.bincount(cells, weights, count**2).reshape(count, count)
        for weights in (None, problem.weights[rows])
    )
    table = pd.DataFrame({"class": names, "rows": confusion.sum(axis=1)})
    table["recall"] = pd.Series(weighted.diagonal()) / weighted.sum(axis=1)
    table["precision"] = pd.Series(weighted.diagonal()) / weighted.sum(axis=0)
    if count > 2:
        wrong = confusion - np.diag(confusion.diagonal())
        table["most often taken for"] = [names[row.argmax()] if row.any() else "" for row in wrong]
    return confusion, table.sort_values(["recall", "precision"], kind="stable", ignore_index=True)
