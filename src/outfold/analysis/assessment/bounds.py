"""Validation-set bounds on a trained classifier's error rate, and test sizes for a precision."""

from dataclasses import dataclass

import numpy as np

from outfold.bounds import Bound, rows_for_precision, validation_bound
from outfold.learn.trained import TrainingResult

MARGINS = (0.05, 0.02, 0.01, 0.005)  # half-widths of an error rate's interval


@dataclass(frozen=True)
class ErrorBounds:
    # The held-out error rate, and that of always naming the commonest class.
    error: float
    majority_error: float
    # Independent held-out rows, or groups of rows: in all, and in the smallest fold.
    units: int
    fold_units: int
    grouped: bool
    models_tried: int
    # The textbook bound on the pooled folds, and one that also allows for folds and blending.
    pooled: Bound
    strict: Bound
    # For each of MARGINS: the units needed at this error rate, and at any.
    needed: tuple[tuple[int, int], ...]


def assess_bounds(trained: TrainingResult, models_tried: int) -> ErrorBounds | None:
    """None unless classes are predicted and held-out rows are drawn like the training ones."""
    problem, folds = trained.problem, trained.folds
    if not problem.target.classes or folds.kind not in ("random", "group"):
        return None
    y = problem.y[trained.scored]
    owners = np.unique(folds.units[trained.scored], return_inverse=True)[1]
    sizes = np.bincount(owners)

    def rate(wrong: np.ndarray) -> float:
        return float(np.mean(np.bincount(owners, wrong) / sizes))

    error = rate(trained.ensemble.decide(trained.held_out) != y)
    scored = np.zeros(len(problem), bool)
    scored[trained.scored] = True
    held_out = (len(np.unique(folds.units[test[scored[test]]])) for _, test in folds.splits)
    fold_units = min(count for count in held_out if count)
    # Each member is one of the models tried, with one of some 200 weights to two decimals.
    blends = (200 * models_tried) ** len(trained.ensemble.recipe.members)
    # A rate of exactly 0 or 1 would claim that no rows are needed.
    expected = (error * len(sizes) + 2) / (len(sizes) + 4)
    return ErrorBounds(
        error,
        rate(y != np.bincount(y).argmax()),
        len(sizes),
        fold_units,
        folds.kind == "group",
        models_tried,
        validation_bound(error, len(sizes), models_tried),
        validation_bound(error, fold_units, blends),
        tuple((rows_for_precision(m, expected), rows_for_precision(m)) for m in MARGINS),
    )
