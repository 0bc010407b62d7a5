"""Frequent itemsets by Apriori (Agrawal and Srikant 1994), counted on one bit for each basket."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np
from scipy import sparse

from outfold.core.arrays import Ints

MAX_ITEMSETS = 1_000_000  # bounds the memory; ten times as many candidates bound the time


@dataclass(frozen=True)
class FrequentItemsets:
    """The frequent itemsets of one size, in lexicographic order."""

    # One row for each itemset: its items, ascending.
    items: Ints
    counts: Ints
    # Where each itemset is found one level down, once the item in that position is taken out.
    subsets: Ints

    def __len__(self) -> int:
        return len(self.counts)


class SearchTooLarge(Exception):
    """The search passed its limits. Holds the size of the itemsets that it was looking for."""


def least_count(support: float, baskets: int) -> int:
    # Without the rounding, 0.07 of 100 baskets would come to 8.
    return max(1, ceil(round(support * baskets, 6)))


def frequent_itemsets(
    matrix: sparse.csc_array, support: float, length: int | None = None, most: int = MAX_ITEMSETS
) -> list[FrequentItemsets]:
    """Every itemset that this share of the baskets holds, from single items upwards."""
    least = least_count(support, matrix.shape[0])
    counts = np.diff(matrix.indptr).astype(np.int64)
    common = np.flatnonzero(counts >= least)
    if not len(common):
        return []
    search = _Search(matrix[:, common], least, most)
    positions = np.arange(len(common), dtype=np.int32)[:, None]
    levels = [FrequentItemsets(positions, counts[common], np.zeros_like(positions))]
    while len(levels) != length and len(level := search.above(levels[-1])):
        levels.append(level)
    return [FrequentItemsets(common[level.items], level.counts, level.subsets) for level in levels]


class _Search:
    """Counts candidates, and gives up as soon as the limits are passed."""

    def __init__(self, matrix: sparse.csc_array, least: int, most: int) -> None:
        self.matrix, self.least = matrix, least
        self.itemsets_left, self.candidates_left = most, 10 * most
        self.words = -(-matrix.shape[0] // 64)

    def above(self, level: FrequentItemsets) -> FrequentItemsets:
        size = level.items.shape[1] + 1
        if size == 2:
            subsets, counts = self._pairs()
        else:
            subsets = self._candidates(level)
            counts = self._count(level, subsets)
        frequent = counts >= self.least
        subsets = subsets[frequent]
        items = np.column_stack([level.items[subsets[:, -1]], level.items[subsets[:, -2], -1]])
        return FrequentItemsets(items, counts[frequent], subsets)

    def _spend(self, size: int, itemsets: int = 0, candidates: int = 0) -> None:
        self.itemsets_left -= itemsets
        self.candidates_left -= candidates
        if min(self.itemsets_left, self.candidates_left) < 0:
            raise SearchTooLarge(size)

    def _pairs(self) -> tuple[Ints, Ints]:
        """By visiting the pairs within each basket, or by trying every pair, whichever is less."""
        lengths = np.bincount(self.matrix.indices).astype(float)
        sparse_is_less = 2 * lengths @ lengths < self.matrix.shape[1] ** 2 / 2 * self.words
        found = []
        for block in self._within_baskets() if sparse_is_less else self._every_pair():
            self._spend(2, itemsets=block.shape[1])
            found.append(block)
        table = np.hstack(found)
        table = table[:, np.lexsort(table[:2])]
        return table[:2].T, table[2].astype(np.int64)

    def _within_baskets(self) -> Iterator[Ints]:
        """Blocks of frequent pairs, as three rows: the later item, the earlier, and the count."""
        ones = self.matrix.astype(np.int32)
        by_basket, block = ones.tocsr(), max(1, 4_000_000 // ones.shape[1])
        for start in range(0, ones.shape[1], block):
            pairs = (ones[:, start : start + block].T @ by_basket).tocoo()
            keep = (pairs.data >= self.least) & (pairs.col > pairs.row + start)
            yield np.stack([pairs.col[keep], pairs.row[keep] + start, pairs.data[keep]])

    def _every_pair(self) -> Iterator[Ints]:
        # NumPy sums fastest along the longer side, when that lies together in memory.
        bits = np.asfortranarray(self.bits) if len(self.bits) > self.words else self.bits
        for item in range(len(bits)):
            counts = np.bitwise_count(bits[item + 1 :] & bits[item]).sum(axis=1, dtype=np.uint32)
            later = np.flatnonzero(counts >= self.least)
            yield np.array([later + item + 1, np.full(len(later), item), counts[later]], np.int32)

    def _candidates(self, level: FrequentItemsets) -> Ints:
        """Join itemsets that differ in the last item only, and keep those with no rare subset."""
        size, width = level.items.shape[1] + 1, self.matrix.shape[1]
        prefix, last = level.subsets[:, -1].astype(np.int64), level.items[:, -1]
        own = np.arange(len(level))
        later_siblings = np.searchsorted(prefix, prefix, side="right") - own - 1
        self._spend(size, candidates=int(later_siblings.sum()))
        first = np.repeat(own, later_siblings)
        starts = np.cumsum(later_siblings) - later_siblings
        second = first + 1 + np.arange(len(first)) - starts[first]
        subsets = np.empty((len(first), size), np.int32)
        subsets[:, -1], subsets[:, -2] = first, second
        keys = prefix * width + last
        for position in range(size - 2):
            wanted = level.subsets[subsets[:, -1], position].astype(np.int64) * width
            wanted += last[subsets[:, -2]]
            subsets[:, position] = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            subsets = subsets[keys[subsets[:, position]] == wanted]
        return subsets

    def _count(self, level: FrequentItemsets, subsets: Ints) -> Ints:
        counts = np.empty(len(subsets), np.int64)
        if not len(subsets):
            return counts
        bits = self.bits
        parents, added = subsets[:, -1], level.items[subsets[:, -2], -1]
        # Blocks small enough to stay in the processor's cache.
        block = max(1, 65_536 // self.words)
        for start in range(0, len(parents), block):
            part = slice(start, start + block)
            distinct, own = np.unique(parents[part], return_inverse=True)
            holders = np.bitwise_and.reduce(bits[level.items[distinct].T])
            shared = bits[added[part]]
            shared &= holders[own] if len(distinct) > 1 else holders
            counts[part] = np.bitwise_count(shared).sum(axis=1, dtype=np.uint32)
            self._spend(subsets.shape[1], int(np.count_nonzero(counts[part] >= self.least)))
        return counts

    @cached_property
    def bits(self) -> Ints:
        bits = np.empty((self.matrix.shape[1], self.words), np.uint64)
        for item, (start, stop) in enumerate(pairwise(self.matrix.indptr)):
            held = np.zeros(self.words * 64, bool)
            held[self.matrix.indices[start:stop]] = True
            bits[item] = np.packbits(held).view(np.uint64)
        return bits
