"""Whether a share differs between two tables, and whether by enough to matter."""

import numpy as np
from scipy import special

from outfold.core.arrays import Floats

# Below this difference no share matters, however rare it was.
MIN_SHARE = 0.02


def two_proportion_test(
    ours: Floats | float, n: float, theirs: Floats | float, m: float, factor: Floats | float = 1
) -> Floats:
    """Two-sided p-values for counts of `ours` in n rows against `theirs` in m rows.

    The likelihood ratio with a continuity correction. It stays near Fisher's exact test far into
    the tails, and unlike that it takes the fractional counts of dependent rows.
    """
    share = np.add(ours, theirs) / (n + m)
    surplus = (theirs - m * share) / factor
    surplus = np.sign(surplus) * np.maximum(np.abs(surplus) - 0.5, 0)
    cells = ((m * share, 1), (m * (1 - share), -1), (n * share, -1), (n * (1 - share), 1))
    ratio = sum(
        special.rel_entr(np.maximum(expected + sign * surplus, 0), np.maximum(expected, 1e-300))
        for expected, sign in ((count / factor, sign) for count, sign in cells)
    )
    return special.erfc(np.sqrt(np.maximum(ratio, 0)))


def cohens_h(before: Floats, after: Floats) -> Floats:
    """Cohen's h, which is about the shift in standard deviations; 0 if too few rows moved."""
    angles = 2 * np.arcsin(np.sqrt(np.clip([before, after], 0, 1)))
    return np.where(np.abs(after - before) >= MIN_SHARE, np.abs(angles[1] - angles[0]), 0)


def bonferroni(p_values: Floats) -> float:
    """One p-value for the most surprising of several tests (Bonferroni)."""
    return float(min(np.min(p_values, initial=1) * max(np.size(p_values), 1), 1))
