"""Row weights that downweight or remove the outliers among training rows, for `--outliers`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.analysis.diagnostics.outliers import MIN_ROWS, find_outliers
from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.settings.analysis import Treatment

_MAX_TERMS, _BLOCK_ROWS = 60, 100_000  # bound the cost of a search that runs in every fold


def outlier_weights(treatment: Treatment, seed: int) -> Callable[[Problem], Floats] | None:
    """What the search is to call on each fold's training rows, if outliers are to be treated."""
    return (
        None if treatment == "flag" else partial(training_weights, treatment=treatment, seed=seed)
    )


def training_weights(problem: Problem, treatment: Treatment, seed: int = 0) -> Floats:
    """The rows' own weights, lowered for outliers: to zero, or to (3 / score) squared at most 1/2.

    Only the rows given are looked at, so nothing held out can affect the result.
    """
    weights = problem.weights.astype(float)
    if treatment == "flag" or len(problem) < MIN_ROWS:
        return weights
    order = np.random.default_rng(seed).permutation(len(problem))
    for block in np.array_split(order, -(-len(problem) // _BLOCK_ROWS)):
        block = np.sort(block)
        part = problem.take(block)
        design = build_design(part, np.arange(len(part)), _MAX_TERMS, seed)
        for flag in find_outliers(part, design, None, seed).flags:
            kept = 0.0 if treatment == "remove" else min(0.5, (3 / flag.score) ** 2)
            weights[block[flag.position]] *= kept
    return weights
