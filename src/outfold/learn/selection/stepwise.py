"""Stepwise selection by AIC or by the extended BIC (Chen and Chen, 2008)."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import MAX_COLUMNS, TOLERANCE, most_kept, strongest


def bic_penalty(rows: int, columns: int) -> float:
    """BIC's penalty for a parameter, extended for the search once columns² exceeds the rows."""
    return float(np.log(rows) + max(0.0, np.log(columns) - np.log(rows) / 2))


def by_aic(columns: Floats, basis: Floats, seed: int) -> Ints:
    return _stepwise(columns, basis, 2.0)


def by_bic(columns: Floats, basis: Floats, seed: int) -> Ints:
    return _stepwise(columns, basis, bic_penalty(*columns.shape))


def _stepwise(columns: Floats, basis: Floats, penalty: float) -> Ints:
    """A column's gain in deviance is -n log of Wilks' partial lambda: its variance given the
    chosen columns and the target, over its variance given those columns alone."""
    rows = len(columns)
    screened = strongest(columns, basis, MAX_COLUMNS)
    kept = columns[:, screened]
    total, products = kept.T @ kept, kept.T @ basis
    within = total - products @ products.T
    price = penalty * basis.shape[1]
    chosen: list[int] = []
    for _ in range(3 * most_kept(rows)):
        spread = np.abs(total.diagonal())
        ratio = np.maximum(np.abs(within.diagonal()), 1e-300) / np.maximum(spread, TOLERANCE)
        # Sweeping inverts the diagonal, so for a chosen column this is the loss on removing it.
        saving = -rows * np.log(ratio) - price
        saving[chosen] += 2 * price
        saving[spread < TOLERANCE] = -np.inf
        if chosen and saving[chosen].max() > 0:
            column = chosen.pop(int(np.argmax(saving[chosen])))
        elif saving.max() > 0 and len(chosen) < most_kept(rows):
            column = int(np.argmax(saving))
            chosen.append(column)
            if ratio[column] < TOLERANCE:
                break
        else:
            break
        _sweep(total, column)
        _sweep(within, column)
    return screened[chosen]


def _sweep(matrix: Floats, column: int) -> None:
    """Goodnight's sweep operator, in place. Sweeping a column again undoes it."""
    pivot = matrix[column, column]
    row, side = matrix[column] / pivot, matrix[:, column].copy()
    matrix -= np.outer(side, row)
    matrix[column], matrix[:, column] = row, -side / pivot
    matrix[column, column] = 1 / pivot
