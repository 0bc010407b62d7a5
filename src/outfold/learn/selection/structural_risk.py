"""Structural risk minimisation over linear models of one, two, three... columns."""

from math import comb, log

import numpy as np

from outfold.bounds import minimise_structural_risk
from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import MAX_COLUMNS, TOLERANCE, most_kept, strongest


def by_structural_risk(columns: Floats, basis: Floats, seed: int) -> Ints:
    """Add columns greedily, and keep as many as give the lowest bound on the true loss."""
    rows, width = columns.shape
    screened = strongest(columns, basis, MAX_COLUMNS)
    order, fits = _forward(columns[:, screened], basis)
    sizes = range(1, len(order) + 1)
    # A class holds the models on any set of that many columns, and all of them were in reach.
    log_subsets = [log(comb(width, size)) for size in sizes]
    upper = basis[:, 0] > 0
    if basis.shape[1] == 1 and np.ptp(basis[upper]) + np.ptp(basis[~upper]) < 1e-9:
        errors = [_least_error(fit[:, 0], upper) for fit in fits]
        dimensions = [size + 1 for size in sizes]
        best, _ = minimise_structural_risk(errors, dimensions, rows, log_classes=log_subsets)
    else:
        # Vapnik's factor for squared error, in the form of Cherkassky et al., 1999.
        share = (np.array(sizes) + 1) / rows
        slack = share * (1 - np.log(share)) + (np.log(rows) / 2 + np.array(log_subsets)) / rows
        losses = np.array([((basis - fit) ** 2).sum() + 1e-12 for fit in fits])
        best = int(np.argmax((1 - np.sqrt(slack)) / losses)) if slack[0] < 1 else 0
    return screened[order[: best + 1]]


def _forward(columns: Floats, basis: Floats) -> tuple[list[int], list[Floats]]:
    """The columns in the order in which they cut the squared error most, and each fit so far."""
    order, fits, fit = [], [], np.zeros_like(basis)
    for _ in range(min(most_kept(len(columns)), 50)):
        left = np.einsum("ij,ij->j", columns, columns)
        if left.max() < TOLERANCE:
            break
        gains = ((basis.T @ columns) ** 2).sum(axis=0) / np.maximum(left, TOLERANCE)
        order.append(int(np.where(left < TOLERANCE, -1, gains).argmax()))
        new = columns[:, order[-1]] / np.sqrt(left[order[-1]])
        columns = columns - np.outer(new, new @ columns)
        fits.append(fit := fit + np.outer(new, new @ basis))
    return order, fits


def _least_error(scores: Floats, upper: Ints) -> float:
    """The error rate of the best cut of these scores."""
    order = np.argsort(scores)
    changes = np.cumsum(np.where(upper[order], 1, -1))
    between_values = np.append(np.diff(scores[order]) > 1e-12, True)
    return float((~upper).sum() + changes[between_values].min(initial=0)) / len(scores)
