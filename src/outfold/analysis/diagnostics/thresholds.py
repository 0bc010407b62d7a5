"""How far out is too far, allowing for the number of rows and for tails longer than a normal's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints

_FEW = 10
READABLE = 40


@dataclass(frozen=True)
class Extremes:
    """What one search makes of every row."""

    # Roughly in standard deviations.
    scores: Floats
    # The rows that normal data would not have produced.
    beyond: Ints

    def shortlist(self) -> Ints:
        """Positions of the rows that stand apart from the rest, the furthest first.

        Real columns have long tails, so being beyond a normal limit is enough only for a few rows.
        More than a few must be cut off from the bulk by a thin stretch, or outrun the tail itself.
        A long list is given whole only when next to nothing lies just below it.
        """
        ranked = np.flatnonzero(self.beyond)
        ranked = ranked[np.argsort(-self.scores[ranked], kind="stable")]
        if len(ranked) <= _FEW:
            return ranked
        ordered, top = np.sort(self.scores), self.scores[ranked]
        above = np.arange(1, len(top) + 1)
        just_below = np.maximum(len(ordered) - np.searchsorted(ordered, top / 1.3) - above, 0)
        crowding = (just_below + 2 * np.sqrt(just_below + 1)) / above
        # More than a third of the rows are a second population, not outliers.
        crowding[3 * above > len(ordered)] = np.inf
        cut_off = np.max(above[crowding <= 0.1], initial=0)
        thinning = np.max(above[crowding <= 0.4], initial=0)
        outrunning = np.count_nonzero(top > tail_limit(ordered))
        return ranked[: max(cut_off, min(max(thinning, outrunning), READABLE))]


def tail_limit(ordered: Floats, level: float = 0.05) -> float:
    """What the largest of these ascending scores would rarely pass, in an exponential tail."""
    count = int(min(2 * np.sqrt(len(ordered)), len(ordered) - 1))
    edge = ordered[-count - 1]
    decay = np.median(ordered[-count:] - edge) / np.log(2)
    return float(edge + decay * np.log(count / level)) if decay > 0 else np.inf


def discoveries(p_values: Floats, level: float) -> Ints:
    """A mask: none unless one row passes Bonferroni's limit, and then Benjamini and Hochberg's."""
    step = level / len(p_values)
    if p_values.min() > step:
        return np.zeros(len(p_values), bool)
    small = np.sort(p_values[p_values <= level])
    return p_values <= small[small <= step * np.arange(1, len(small) + 1)][-1]


def grow(test: Callable[[Ints], tuple[Floats, Floats]], clean: Ints, level: float) -> Extremes:
    """Widen a core of rows until all that remain outside are outliers when measured against it.

    `test` gives every row's score and p-value against the masked rows other than itself.
    """
    for _ in range(10):
        scores, p_values = test(clean)
        beyond = discoveries(p_values, level)
        if np.count_nonzero(~clean & ~beyond) <= len(clean) // 1_000:
            break
        clean = clean | ~beyond
    return Extremes(scores, beyond)


def smallest(values: Floats, count: int) -> Ints:
    """A mask of the `count` smallest along the last axis."""
    mask = np.zeros(values.shape, bool)
    np.put_along_axis(mask, np.argpartition(values, count - 1)[..., :count], True, axis=-1)
    return mask


def robust_scores(values: Floats) -> Floats:
    """Each column from its median, in units of a spread that its tails do not set."""
    sample = values[:: 1 + len(values) // 20_000]
    centre = np.median(sample, axis=0)
    scores = values - centre
    scores /= np.maximum(1.4826 * np.median(np.abs(sample - centre), axis=0), 1e-12)
    return scores
