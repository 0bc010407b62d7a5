"""Small statistics that several areas need: subsampling, moments and standard errors."""

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use, which keeps start-up quick.

from outfold.core.arrays import Floats, Ints

Z_95 = 1.96  # the normal quantile of a two-sided 95% interval


def sample_positions(count: int, most: int, seed: int | np.random.Generator) -> Ints:
    """Ascending positions below `count`: all of them, or a simple random sample of `most`."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def group_sums(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """The size of each group that has rows, in order of number, and its column sums."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    members = scipy.sparse.csr_array((np.ones(len(groups)), (numbers, np.arange(len(groups)))))
    return sizes.astype(float), members @ values


def skewness(values: Floats) -> Floats:
    """Of each column, ignoring NaN. Unlike SciPy's, it is 0 for a constant or empty column."""
    seen = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / seen)
    squares = centred * centred
    variances = np.maximum(squares.sum(axis=0) / seen, 1e-200)
    return (squares * centred).sum(axis=0) / seen / variances**1.5


def correlation(first: Floats, second: Floats, ranks: bool = False) -> float:
    """Pearson's, or Spearman's with `ranks`, over the rows that have both; 0 if undefined."""
    pair = pd.DataFrame({"first": first, "second": second})
    return float(np.nan_to_num(pair.corr("spearman" if ranks else "pearson").to_numpy()[0, 1]))


def jackknife_error(estimates: Floats) -> float:
    """The jackknife standard error, from the estimates that each leave out one part of the rows."""
    return float(np.sqrt((len(estimates) - 1) * estimates.var()))


def clustered_margin(deviations: Floats, groups: Ints, quantile: float) -> float:
    """Student's t times the cluster-robust standard error of a weighted mean; inf for one group.

    `deviations` are each row's share of the weight times its distance from the mean.
    """
    sums = np.bincount(pd.factorize(groups)[0], weights=deviations)
    if (count := len(sums)) < 2:
        return np.inf
    return scipy.special.stdtrit(count - 1, quantile) * np.sqrt(sums @ sums * count / (count - 1))


def wilson_interval(share: Floats | float, rows: Floats | float) -> tuple[Floats, Floats]:
    """Wilson's 95% score interval for a proportion. It has width even at a share of 0 or 1."""
    z = Z_95**2 / rows
    half = np.sqrt(np.maximum(z * share * (1 - share), 0) + z**2 / 4)
    return (share + z / 2 - half) / (1 + z), (share + z / 2 + half) / (1 + z)


def clustered_share(hits: Floats, shares: Floats, groups: Ints) -> tuple[float, float, float]:
    """A weighted proportion with Wilson's 95% interval, for rows that depend within groups."""
    share = float(np.clip(shares @ hits, 0, 1))
    margin = clustered_margin(shares * (hits - share), groups, 0.975)
    rows = 1 / (shares @ shares)
    if 0 < share < 1 and margin > 0:
        rows = np.clip(share * (1 - share) * (Z_95 / margin) ** 2, 1, rows)
    low, high = wilson_interval(share, rows)
    return share, float(low), float(high)
