"""Fisher's exact test for millions of tables at once, of which only the striking ones matter."""

import numpy as np
from scipy.special import gammaln

from outfold.core.arrays import Floats, Ints


def log_p_values(both: Ints, first: Ints, second: Ints, total: Ints | int, cut: float) -> Floats:
    """The log chance of an overlap of `both` or more between two sets drawn from `total` rows.

    Exact where it is at most `cut`. The rest are given as 0, which spares summing their tails;
    SciPy's hypergeometric tail takes up to milliseconds for each table of this size.
    """
    both, first, second, total = np.array(np.broadcast_arrays(both, first, second, total), float)
    log_mass = (
        _log_choose(first, both)
        + _log_choose(total - first, second - both)
        - _log_choose(total, second)
    )
    striking = np.flatnonzero((log_mass <= cut) & (both * total > first * second))
    log_p = np.zeros(len(both))
    tables = (margin[striking] for margin in (both, first, second, total))
    log_p[striking] = log_mass[striking] + np.log(_tail_over_mass(*tables))
    return np.where(log_p <= cut, log_p, 0)


def _tail_over_mass(both: Floats, first: Floats, second: Floats, total: Floats) -> Floats:
    sums, active = np.ones(len(both)), np.arange(len(both))
    # The four cells of each table, and the term that they add to the sum.
    cells = np.stack([both, first - both, second - both, total - first - second + both])
    term = np.ones(len(both))
    while len(active):
        term = term * cells[1] * cells[2] / ((cells[0] + 1) * (cells[3] + 1))
        sums[active] += term
        going = term > 1e-12
        active, term, cells = active[going], term[going], cells[:, going] + [[1], [-1], [-1], [1]]
    return sums


def _log_choose(n: Floats, k: Floats) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
