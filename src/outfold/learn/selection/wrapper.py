"""Wrapper selection: forward steps by a linear model's leave-one-out error."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import MAX_COLUMNS, TOLERANCE, most_kept, strongest

MAX_CELLS = 1_000_000  # bounds the time of each step


def by_wrapper(columns: Floats, basis: Floats, seed: int) -> Ints:
    """Leave-one-out errors come from leverages, so all columns are tried at once, with no refit."""
    screened = strongest(columns, basis, MAX_COLUMNS)
    max_rows = max(MAX_CELLS // len(screened), 2_000)
    rows = np.random.default_rng(seed).permutation(len(columns))[:max_rows]
    rest, residuals = columns[np.ix_(rows, screened)], basis[rows]
    rest, residuals = rest - rest.mean(axis=0), residuals - residuals.mean(axis=0)
    leverage = np.full((len(rows), 1), 1 / len(rows))
    errors = (residuals**2).sum(axis=1) / (1 - leverage[:, 0]) ** 2
    chosen: list[int] = []
    while len(chosen) < most_kept(len(rows)):
        lengths = (rest**2).sum(axis=0)
        new = rest / np.sqrt(np.where(lengths > TOLERANCE, lengths, np.inf))
        slopes = new.T @ residuals
        squares = (residuals**2).sum(axis=1, keepdims=True) - new * (
            2 * residuals @ slopes.T - new * (slopes**2).sum(axis=1)
        )
        # A row that only its own column fits cannot be predicted once it is left out.
        free = 1 - leverage - new**2
        trials = np.where(free > TOLERANCE, squares / np.maximum(free, TOLERANCE) ** 2, np.inf)
        best = int(np.argmin(trials.sum(axis=0)))
        gains = errors - trials[:, best]
        # The best of many columns nearly always gains a little, so it must gain a standard error.
        if lengths[best] <= TOLERANCE or gains.mean() <= gains.std() / np.sqrt(len(rows)):
            break
        chosen.append(best)
        direction = new[:, [best]]
        errors, leverage = trials[:, best], leverage + direction**2
        residuals = residuals - direction * slopes[best]
        rest = rest - direction * (direction.T @ rest)
        if errors.sum() < TOLERANCE**2:
            break
    return screened[chosen]
