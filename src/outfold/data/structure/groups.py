"""Group numbers for rows, and cluster sampling, which draws whole groups."""

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from outfold.core.arrays import Ints

MIN_SAMPLED_GROUPS = 40  # enough for a test across groups, so larger ones are thinned
WANTED_SHARE = 0.1  # of a sample, which wanted rows may fill before they too are thinned


def group_codes(column: pd.Series, sort: bool = False) -> Ints:
    """Groups numbered from 0, by first appearance or by value. Each blank is a group of its own."""
    codes, levels = pd.factorize(column, sort=sort)
    blank = codes < 0
    codes[blank] = len(levels) + np.arange(blank.sum())
    return codes


def stacked_group_codes(source: pd.Series, batch: pd.Series) -> Ints:
    """One numbering, by value, for both tables' rows. Text matches whatever its case or padding."""
    both = pd.concat([source, batch], ignore_index=True)
    kinds = is_numeric_dtype, is_datetime64_any_dtype
    if not any(kind(source) and kind(batch) for kind in kinds):
        both = both.astype("string").str.strip().str.casefold()
    return group_codes(both, sort=True)


def is_label(column: pd.Series) -> bool:
    """Whether its values could be names: anything but fractional numbers."""
    return not is_numeric_dtype(column) or bool((column.dropna() % 1 == 0).all())


def sample_groups(groups: Ints, most: int, seed: int, wanted: Ints | None = None) -> Ints:
    """Positions of about `most` rows, drawn by group so that within-group correlation survives.

    Up to half of them come from the groups that hold `wanted` positions.
    """
    if len(groups) <= most:
        return np.arange(len(groups))
    rng = np.random.default_rng(seed)
    sizes = np.bincount(groups)
    taken = np.minimum(sizes, most // min(MIN_SAMPLED_GROUPS, int(np.count_nonzero(sizes))))
    order = rng.permutation(len(sizes))
    if wanted is not None:
        holds = np.isin(order, groups[wanted])
        early = holds & (np.cumsum(taken[order] * holds) <= most / 2)
        order = np.concatenate([order[early], order[~early]])
    chosen = order[np.cumsum(taken[order]) <= most]
    chance = np.zeros(len(sizes))
    chance[chosen] = taken[chosen] / np.maximum(sizes[chosen], 1)
    chance = chance[groups]
    if wanted is not None:
        inside = wanted[chance[wanted] > 0]
        chance[inside] = np.maximum(chance[inside], most * WANTED_SHARE / max(len(inside), 1))
    return np.flatnonzero(rng.random(len(groups)) < chance)
