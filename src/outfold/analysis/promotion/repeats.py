"""Finding repeated rows in a stream of digests, in memory that does not grow with the stream."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.row_digests import MAX_REPEATS
from outfold.core.arrays import Ints

# Up to so many distinct digests the counts are exact. Beyond, their standard error is 0.2%.
_KEPT = 2**18


class DistinctCounter:
    """A k-minimum-values sketch (Bar-Yossef et al. 2002), which also counts each value it keeps."""

    def __init__(self) -> None:
        self.rows, self._highest = 0, np.uint64(2**64 - 1)
        self._values: Ints = np.empty(0, np.uint64)
        self._counts: Ints = np.empty(0)

    def add(self, digests: Ints) -> None:
        self.rows += len(digests)
        low = digests[digests <= self._highest]
        values, places = np.unique(np.append(self._values, low), return_inverse=True)
        counts = np.bincount(places, np.append(self._counts, np.ones(len(low))))
        self._values, self._counts = values[:_KEPT], counts[:_KEPT]
        if len(values) > _KEPT:
            self._highest = self._values[-1]

    @property
    def distinct(self) -> float:
        return len(self._values) * 2**64 / (int(self._highest) + 1)

    @property
    def single(self) -> float:
        """How many digests came only once."""
        return self.distinct * int(np.sum(self._counts == 1)) / max(len(self._values), 1)


def copies_in(earlier: Iterable[Ints], batch: Ints) -> Ints:
    """For each row of the batch, its last position among the earlier rows, or -1.

    Where rows are often alike by chance, only the whole batch in its own order is a copy.
    """
    codes, distinct = pd.factorize(batch)
    index, counter = pd.Index(distinct), DistinctCounter()
    last, whole, tail = np.full(len(distinct), -1), None, batch[:0]
    for digests in earlier:
        recent = np.append(tail, digests)
        at = recent.tobytes().rfind(batch.tobytes())
        if at >= 0 and at % recent.itemsize == 0:
            whole = counter.rows - len(tail) + at // recent.itemsize
        tail = recent[-len(batch) :]
        rows = np.flatnonzero((found := index.get_indexer(digests)) >= 0)
        np.maximum.at(last, found[rows], counter.rows + rows)
        counter.add(digests)
    if whole is not None:
        return whole + np.arange(len(batch))
    by_chance = counter.rows - counter.distinct > MAX_REPEATS * counter.rows
    return np.full(len(batch), -1) if by_chance else last[codes]
