"""Statistical disclosure control: stand-ins for rows, for the parts of a model that need some.

Rows are put in pools, and each pool is replaced by its mean (microaggregation) or by a random
rotation of its rows, which has the same mean and covariance (orthogonal matrix masking).
"""

import hashlib
import math
from collections.abc import Iterator

import numpy as np

from outfold.core.arrays import Floats, Ints

# No name, word or centre is stored for fewer rows, since it would describe one person.
MIN_ROWS = 5
# The same for a mean target, in a leaf or a level. With two rows, each could work out the other's.
MIN_TARGETS = 3
# In a smaller pool, a rotated row often stays close to one of the rows that it came from.
POOL_ROWS = 10
# A kernel's centres carry weights that follow the targets. In many dimensions a mixture stays
# nearest to its main row unless the pool is several times as large as their number.
_ROWS_A_DIMENSION, _LARGEST_POOL = 5, 200
# Noise, in a pool's standard deviations. Without it, columns of few values give the rotation away.
_JITTER = 0.2
# The order of this many values is far beyond guessing.
_DIGESTED_ROWS, _DIGESTED_COLUMNS = 2000, 8


def secret_generator(seed: int, *data: Floats) -> np.random.Generator:
    """Seeded by the data too: the seed is public, and known draws could be undone.

    Only the order of the values counts, so their unit and rounding change nothing.
    """
    digest = hashlib.sha256(str(seed).encode())
    for values in data:
        some = np.column_stack([values])[:_DIGESTED_ROWS, :_DIGESTED_COLUMNS]
        digest.update(np.argsort(some, axis=0, kind="stable").astype("<i8").tobytes())
    return np.random.default_rng(int.from_bytes(digest.digest()))


def leading_scores(points: Floats, generator: np.random.Generator) -> Floats:
    """Roughly the first principal component, by a few power iterations."""
    centred, scores = points - points.mean(axis=0), generator.normal(size=len(points))
    for _ in range(4):
        scores = centred @ (scores.astype(centred.dtype) @ centred)
        scores /= np.abs(scores).max() or 1
    return scores


def similar_pools(points: Floats, size: int, generator: np.random.Generator) -> Ints:
    """A pool number for each row. Pools have from `size` rows to under twice that, or all rows."""
    pools, count, waiting = np.zeros(len(points), np.intp), 0, [np.arange(len(points))]
    while waiting:
        rows = waiting.pop()
        if len(rows) < 2 * size:
            pools[rows], count = count, count + 1
            continue
        scores = leading_scores(points[rows], generator)
        # A cut at the mean falls between clusters more often than one at the median does.
        least = max(size, len(rows) // 8)
        cut = int(np.clip(np.sum(scores < 0), least, len(rows) - least))
        waiting += np.split(rows[np.argsort(scores, kind="stable")], [cut])
    return pools


def consecutive_pools(count: int, size: int) -> Ints:
    return np.arange(count) * max(count // size, 1) // count


def rotated(points: Floats, pools: Ints, generator: np.random.Generator) -> Floats:
    """As many new points, each a random mixture of its pool, with its mean and covariance."""
    result = np.empty_like(points)
    for rows in _members(pools):
        members, size = points[rows], rows.shape[1]
        means = members.mean(axis=1, keepdims=True)
        before, after = (_random_contrasts(len(rows), size, generator) for _ in range(2))
        result[rows] = means + after @ before.transpose(0, 2, 1) @ (members - means)
    return result


def donors(values: Floats, keys: Floats, pools: Ints) -> Ints:
    """Whose value each row takes, when each pool's values are dealt out in the order of `keys`."""
    chosen = np.empty(len(values), np.intp)
    chosen[np.lexsort((keys, pools))] = np.lexsort((values, pools))
    return chosen


def synthetic_points(points: Floats, most: int, seed: int) -> Floats:
    """Up to `most` points that are spread as the rows are, and none of which is a row."""
    generator = secret_generator(seed, points)
    sample = points[generator.permutation(len(points))[: 4 * most]]
    size = int(np.clip(_ROWS_A_DIMENSION * _dimensions(sample), POOL_ROWS, _LARGEST_POOL))
    pools = similar_pools(sample, size, generator)
    mixed = rotated(sample, pools, generator)
    for rows in _members(pools):
        spread = _JITTER * sample[rows].std(axis=1, keepdims=True)
        mixed[rows] += spread * generator.normal(size=mixed[rows].shape)
    return mixed[:most]


def _dimensions(points: Floats) -> float:
    """The participation ratio: how many directions share the variance, with all columns alike.

    A column that the kernel all but ignores serves to recognise a row as well as any other.
    """
    some = points[: 2 * _LARGEST_POOL] - points.mean(axis=0)
    spans = np.ptp(points, axis=0)
    some /= np.where(spans > 0, spans, np.inf)
    products = some @ some.T
    return float(products.trace() ** 2 / max(np.sum(products**2), 1e-300))


def _members(pools: Ints) -> Iterator[Ints]:
    """For each size of pool, the rows of all such pools, one pool to a line."""
    order, sizes = np.argsort(pools, kind="stable"), np.bincount(pools)
    firsts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        yield order[firsts[sizes == size, None] + np.arange(size)]


def _random_contrasts(count: int, size: int, generator: np.random.Generator) -> Floats:
    """`count` uniformly random orthonormal bases of the vectors that sum to zero."""
    draws = generator.normal(size=(count, size, size - 1))
    basis, triangle = np.linalg.qr(draws - draws.mean(axis=1, keepdims=True))
    return basis * np.sign(np.diagonal(triangle, axis1=1, axis2=2))[:, None]


def tail_lengths(least: float, middle: float, most: float) -> tuple[float, float]:
    """From the median to each end. A side without a tail still gets a little."""
    spread = most - least or abs(middle) or 1
    return max(middle - least, spread / 10), max(most - middle, spread / 10)


def moved_out(end: float, distance: float) -> float:
    """At least this far from an extreme value, and so round that it does not give that away."""
    if not math.isfinite(end + 2 * distance) or end + distance == end:
        return math.copysign(math.inf, distance)
    step = round_step(abs(distance) / 2)
    steps = (end + distance) / step
    return float(f"{(math.ceil(steps) if distance > 0 else math.floor(steps)) * step:.15g}")


def round_step(size: float) -> float:
    """The greatest power of ten within this size."""
    return 10.0 ** math.floor(math.log10(max(size, 1e-300)))
