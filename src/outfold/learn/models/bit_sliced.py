"""LightGBM's trees evaluated on many rows at once by bit slicing, with a bit for each row.

LightGBM walks one row down one tree, and waits for a mispredicted branch at most steps. Here each
distinct split is tested once for all rows, and a node hands its rows on with one AND for 64 of
them. The scores are LightGBM's to the last bit: the same leaves are added in the same order.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from outfold.core.arrays import Floats, Ints

# From this many rows it is quicker than LightGBM, with the time to prepare for it.
MIN_ROWS = 2048
# So many rows, leaves and trees' values are taken at a time, to stay in the processor's cache.
_ROWS, _LEAVES, _TREES = 4096, 4096, 8
# LightGBM reads a smaller magnitude as zero.
_ZERO = float(np.float32(1e-35))
# The flags of LightGBM's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8


@dataclass(frozen=True)
class _Thresholds:
    """The distinct splits of one column of numbers."""

    column: int
    values: Floats
    nan_goes_left: Ints

    def left(self, cells: Floats) -> Ints:
        bits = _packed(cells <= self.values[:, None])
        if (missing := np.isnan(cells)).any():
            bits[self.nan_goes_left] |= _packed(missing)
        return bits


@dataclass(frozen=True)
class _Subsets:
    """The splits of one column of category codes."""

    column: int
    # For each eight codes and each split, a bit for each code that goes left.
    members: Ints

    def left(self, cells: Floats) -> Ints:
        codes = np.arange(8 * len(self.members))[:, None]
        rows = _packed(np.trunc(cells) == codes).reshape(len(self.members), 8, -1)
        # The rows of every subset of eight codes are looked up, not joined anew for each split.
        subsets = np.zeros((len(self.members), 256, rows.shape[2]), np.uint64)
        for bit in range(8):
            subsets[:, 2**bit : 2 ** (bit + 1)] = subsets[:, : 2**bit] | rows[:, bit, None]
        bits = subsets[0][self.members[0]]
        for table, members in zip(subsets[1:], self.members[1:], strict=True):
            bits |= table[members]
        return bits


@dataclass(frozen=True)
class _Group:
    """Consecutive trees. Slot 0 holds no row and slot 1 all, and each node's children get two."""

    # For each depth, the slot and the split of each node.
    levels: list[tuple[Ints, Ints]]
    # The slot of each leaf, by leaf and tree, and its value, by tree and leaf.
    slots: Ints
    values: Floats

    @classmethod
    def of(cls, children: Ints, splits: Ints, sizes: Ints, values: Floats) -> Self:
        """A child is a node's number within its tree, or the complement of a leaf's."""
        firsts = np.cumsum(sizes - 1) - (sizes - 1)
        slots = np.zeros((sizes.max(), len(sizes)), np.intp)
        trees, nodes = np.arange(len(sizes)), np.where(sizes > 1, 0, ~0)
        places, used, levels = np.ones(len(sizes), np.intp), 2, []
        for _ in range(len(slots)):
            leaf = nodes < 0
            slots[~nodes[leaf], trees[leaf]] = places[leaf]
            if leaf.all():
                break
            trees, nodes = trees[~leaf], nodes[~leaf] + firsts[trees[~leaf]]
            levels.append((places[~leaf], splits[nodes]))
            trees, nodes = np.tile(trees, 2), children[:, nodes].ravel()
            places, used = used + np.arange(len(nodes)), used + len(nodes)
        padded = np.zeros(slots.T.shape)
        padded[np.arange(len(slots)) < sizes[:, None]] = values
        return cls(levels, slots, padded)

    def leaves(self, left: Ints) -> Ints:
        """For each tree and row, the number of the leaf that it reaches."""
        reached, used = np.empty((2 * self.slots.size + 2, left.shape[1]), np.uint64), 2
        reached[0], reached[1] = 0, ~np.uint64(0)
        for parents, splits in self.levels:
            lefts, rights = reached[used : used + 2 * len(parents)].reshape(2, len(parents), -1)
            # With any other mode, NumPy copies the output.
            reached[:used].take(parents, 0, rights, "clip")
            left.take(splits, 0, lefts, "clip")
            lefts &= rights
            rights ^= lefts
            used += 2 * len(parents)
        leaves = reached.take(self.slots, 0)
        numbers = np.zeros((len(self.values), 64 * left.shape[1]), np.min_scalar_type(len(leaves)))
        # The rows in the upper half of the leaves have the top bit set. The halves are then joined.
        for bit in reversed(range((len(leaves) - 1).bit_length())):
            leaves, upper = leaves[: 2**bit], leaves[2**bit :]
            numbers += numbers
            numbers += np.unpackbits(np.bitwise_or.reduce(upper).view(np.uint8), axis=1)
            leaves[: len(upper)] |= upper
        return numbers


class BitSlicedTrees:
    """Models in LightGBM's text format, trained without `zero_as_missing`, on the same columns.

    A split that several of them have is tested once.
    """

    def __init__(self, texts: Sequence[bytes]) -> None:
        text = b"".join(texts)
        self._outputs = int(_field(text, "num_tree_per_iteration")[0])
        sizes = _field(text, "num_leaves")
        self._tests, splits = _distinct_splits(text, sizes)
        children = np.array([_field(text, "left_child"), _field(text, "right_child")])
        values = _field(text, "leaf_value", float)
        leaves, nodes = np.cumsum([0, *sizes]), np.cumsum([0, *(sizes - 1)])
        # The trees of one round stay together.
        step = max(1, _LEAVES // (sizes.max() * self._outputs)) * self._outputs

        def group(first: int, last: int) -> _Group:
            inner, outer = slice(nodes[first], nodes[last]), slice(leaves[first], leaves[last])
            return _Group.of(children[:, inner], splits[inner], sizes[first:last], values[outer])

        ends = np.cumsum([0, *(each.count(b"\nnum_leaves=") for each in texts)])
        self._models = [
            [group(first, min(first + step, end)) for first in range(start, end, step)]
            for start, end in pairwise(ends)
        ]

    def scores(self, x: Floats, start: Floats | float = 0.0) -> Floats:
        """`start` plus the scores of each model in turn."""
        scores = start + np.zeros((len(x), self._outputs))
        for at in range(0, len(x), _ROWS):
            left, part = self._left(x[at : at + _ROWS]), scores[at : at + _ROWS]
            for groups in self._models:
                part += self._sum(groups, left).T[: len(part)]
        return scores

    def _left(self, x: Floats) -> Ints:
        """For each split, the rows that it sends left."""
        width = -(-len(x) // 64)
        columns = np.zeros((x.shape[1], 64 * width))
        columns[:, : len(x)] = x.T
        columns[np.abs(columns) <= _ZERO] = 0
        tested = (test.left(columns[test.column]) for test in self._tests)
        return np.concatenate([np.empty((0, width), np.uint64), *tested])

    def _sum(self, groups: list[_Group], left: Ints) -> Floats:
        total = np.zeros((self._outputs, 64 * left.shape[1]))
        step = max(1, _TREES // self._outputs) * self._outputs
        for group in groups:
            leaves = group.leaves(left)
            starts = np.arange(0, group.values.size, len(group.slots))[:, None]
            for at in range(0, len(leaves), step):
                values = group.values.take(leaves[at : at + step] + starts[at : at + step])
                values[: self._outputs] += total
                total = values.reshape(-1, *total.shape).sum(axis=0)
        return total


def _distinct_splits(text: bytes, sizes: Ints) -> tuple[list[_Thresholds | _Subsets], Ints]:
    """The tests, and for each node the position of its split among their results."""
    columns, flags = _field(text, "split_feature"), _field(text, "decision_type")
    thresholds = _field(text, "threshold", float)
    categorical = flags & _CATEGORICAL > 0
    # A split that met no missing value in training takes one for zero.
    nan_left = np.where(flags & _NAN_IS_MISSING, flags & _DEFAULT_LEFT > 0, thresholds >= 0)
    tests: list[_Thresholds | _Subsets] = []
    splits, used = np.empty(len(columns), np.intp), 0
    for column, nodes in _by_column(columns, ~categorical):
        # As a complex number, the pair is sorted far quicker than as a row.
        pairs, numbers = np.unique(thresholds[nodes] + 1j * nan_left[nodes], return_inverse=True)
        tests.append(_Thresholds(column, pairs.real.copy(), np.flatnonzero(pairs.imag)))
        splits[nodes], used = used + numbers, used + len(pairs)
    if categorical.any():
        # Such a node's threshold is the number of its subset within its tree.
        counts = _field(text, "num_cat")
        subsets = np.repeat(np.cumsum(counts) - counts, sizes - 1) + thresholds
        members = _subsets(text)
        for column, nodes in _by_column(columns, categorical):
            tests.append(_Subsets(column, members[:, subsets[nodes].astype(np.intp)]))
            splits[nodes], used = used + np.arange(len(nodes)), used + len(nodes)
    return tests, splits


def _by_column(columns: Ints, chosen: Ints) -> Iterator[tuple[int, Ints]]:
    nodes = np.flatnonzero(chosen)
    nodes = nodes[np.argsort(columns[nodes], kind="stable")]
    names, starts = np.unique(columns[nodes], return_index=True)
    return zip(names.tolist(), np.split(nodes, starts)[1:], strict=True)


def _subsets(text: bytes) -> Ints:
    """Every subset as a column of bytes. Each tree lists where its own end, in 32-bit words."""
    lengths = np.diff(_field(text, "cat_boundaries"))
    lengths = lengths[lengths > 0]
    words = np.zeros((len(lengths), lengths.max()), "<u4")
    words[np.arange(lengths.max()) < lengths[:, None]] = _field(text, "cat_threshold")
    return words.view(np.uint8).T


def _field(text: bytes, name: str, kind: type = int) -> Floats:
    """One field of all trees, end to end."""
    lines = re.findall(b"\n%b=(.+)" % name.encode(), text)
    return np.fromstring(b" ".join(lines), kind, sep=" ")


def _packed(chosen: Ints) -> Ints:
    return np.packbits(chosen, axis=-1).view(np.uint64)
