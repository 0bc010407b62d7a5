"""Interaction features for trees: sums, differences, products and ratios of columns."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from outfold.core.arrays import Floats

# An operation and two columns. Columns past the table's own are the results of earlier terms.
Interaction = tuple[str, int, int]

_OPERATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    # In the same order as the ratio, but finite.
    "/": np.arctan2,
}
_PAIRED_COLUMNS = 10  # their pairs already make 180 terms to try


def with_interactions(x: Floats, terms: Sequence[Interaction]) -> Floats:
    if not terms:
        return x
    width = x.shape[1]
    wider = np.empty((len(x), width + len(terms)), order="F")
    wider[:, :width] = x
    for position, (operation, first, second) in enumerate(terms, width):
        wider[:, position] = _OPERATIONS[operation](wider[:, first], wider[:, second])
    return wider


def select_interactions(
    x: Floats, gains: Callable[[Floats], Floats], barred: Sequence[int] = ()
) -> tuple[Interaction, ...]:
    """Terms of two columns, then of three, kept by their split `gains` in a small booster."""
    width = x.shape[1]
    continuous = np.flatnonzero([len(np.unique(column)) > 8 for column in x[:2000].T])
    # No term may hold a column with a monotone constraint.
    continuous = np.setdiff1d(continuous, barred)
    if len(continuous) < 2:
        return ()
    strongest = continuous[np.argsort(-gains(x)[continuous], kind="stable")]
    columns = strongest[:_PAIRED_COLUMNS].tolist()

    def best(
        kept: list[Interaction], pairs: list[tuple[int, int]], count: int
    ) -> list[Interaction]:
        offered = [(operation, *pair) for pair in pairs for operation in _OPERATIONS]
        gained = gains(with_interactions(x, kept + offered))[width + len(kept) :]
        return [offered[n] for n in np.argsort(-gained, kind="stable")[:count] if gained[n] > 0]

    of_two = best([], list(combinations(columns, 2)), 8)
    leading = range(width, width + min(len(of_two), 4))
    return (*of_two, *best(of_two, [(term, column) for term in leading for column in columns], 5))
