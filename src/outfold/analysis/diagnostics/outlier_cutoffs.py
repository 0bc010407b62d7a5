"""Cut-offs for outlier scores that allow for the number of rows and for long tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints

FEW = 10  # up to this many rows beyond the normal limit are listed without further evidence
READABLE = 40  # a longer list would not be checked row by row
# For each listed row, how many may lie just below the list: if it is cut off, or only thins out.
_CUT_OFF, _THINNING = 0.1, 0.4
MAD_TO_SD = 1.4826  # for normal data


@dataclass(frozen=True)
class OutlierScores:
    """Every row's score in one search for outliers."""

    # Roughly in standard deviations.
    scores: Floats
    # The rows that normal data would not have produced.
    beyond: Ints

    def shortlist(self) -> tuple[Ints, Ints]:
        """Positions of the rows that stand apart from the rest, furthest first: listed, unlisted.

        Real columns have long tails, so being beyond a normal limit is enough only for a few rows.
        More are listed only if few scores lie just below theirs, or if they exceed what an
        exponential tail would give. A long list is given whole only if almost none lie just below.
        """
        ranked = np.flatnonzero(self.beyond)
        ranked = ranked[np.argsort(-self.scores[ranked], kind="stable")]
        if len(ranked) <= FEW:
            return ranked, ranked[:0]
        ordered, top = np.sort(self.scores), self.scores[ranked]
        above = np.arange(1, len(top) + 1)
        just_below = np.maximum(len(ordered) - np.searchsorted(ordered, top / 1.3) - above, 0)
        crowding = (just_below + 2 * np.sqrt(just_below + 1)) / above
        # More than a third of the rows are a second population, not outliers.
        crowding[3 * above > len(ordered)] = np.inf
        cut_off = np.max(above[crowding <= _CUT_OFF], initial=0)
        thinning = np.max(above[crowding <= _THINNING], initial=0)
        outrunning = np.count_nonzero(top > tail_limit(ordered))
        apart = max(cut_off, thinning, outrunning)
        listed = max(cut_off, min(apart, READABLE))
        return ranked[:listed], ranked[listed:apart]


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


def forward_search(
    test: Callable[[Ints], tuple[Floats, Floats]], clean: Ints, level: float
) -> OutlierScores:
    """Forward search: add rows to a clean subset until all the others are outliers against it.

    `test` gives every row's score and p-value against the masked rows other than itself.
    """
    for _ in range(10):
        scores, p_values = test(clean)
        beyond = discoveries(p_values, level)
        if np.count_nonzero(~clean & ~beyond) <= len(clean) // 1_000:
            break
        clean = clean | ~beyond
    return OutlierScores(scores, beyond)


def smallest(values: Floats, count: int) -> Ints:
    """A mask of the `count` smallest along the last axis."""
    mask = np.zeros(values.shape, bool)
    np.put_along_axis(mask, np.argpartition(values, count - 1)[..., :count], True, axis=-1)
    return mask


def robust_scores(values: Floats) -> Floats:
    """Robust z-scores of each column, from its median and median absolute deviation."""
    sample = values[:: 1 + len(values) // 20_000]
    centre = np.median(sample, axis=0)
    scores = values - centre
    scores /= np.maximum(MAD_TO_SD * np.median(np.abs(sample - centre), axis=0), 1e-12)
    return scores
