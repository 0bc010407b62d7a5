"""Which rows of two tables belong together, when nobody has said."""

import numpy as np
import pandas as pd
from scipy import special

from outfold.arrays import Floats, Ints
from outfold.drift.dependence import group_sums
from outfold.drift.sketch import kind_of, tally

_FEWEST_GROUPS = 8


def group_numbers(source: pd.Series, batch: pd.Series) -> Ints:
    """One numbering, in order of value, for both tables' rows. A blank is a group of its own."""
    both = pd.concat([source, batch], ignore_index=True)
    if kind_of(source) != kind_of(batch) or kind_of(source) in ("category", "text"):
        both = both.astype("string").str.strip().str.casefold()
    numbers = pd.factorize(both, sort=True)[0]
    return np.where(numbers < 0, numbers.max() + np.cumsum(numbers < 0), numbers)


def find_group(
    source: pd.DataFrame, batch: pd.DataFrame, scores: Floats, scored: list[str]
) -> str | None:
    """The column whose values repeat, are new in the batch, and set other columns' values.

    `scores` are the source's ranks in the columns `scored`. The other columns must jump from one
    value to the next: a measurement that has merely shifted changes them smoothly.
    """
    best, found = 0.15, None
    for name in source:
        ours, theirs = source[name].dropna(), batch[name].dropna()
        if not len(theirs) or theirs[:200].isin(ours.unique()).mean() > 0.5 and name in scored:
            continue
        if not _FEWEST_GROUPS <= ours.nunique() <= 0.7 * len(ours):
            continue
        numbers = group_numbers(source[name], batch[name])
        groups = numbers[: len(source)]
        if name in scored and np.isin(numbers[len(source) :], groups).mean() > 0.5:
            continue
        others = scores[:, [at for at, other in enumerate(scored) if other != name][:100]]
        # A label is likelier the cause of a grouping than a measurement made once for each group.
        share = _rough_share(others, groups) * (1 if is_label(source[name]) else 0.5)
        if share > best:
            best, found = share, str(name)
    return found


def is_label(column: pd.Series) -> bool:
    return kind_of(column) != "number" or bool((column.dropna() % 1 == 0).all())


def find_copies(source: pd.DataFrame, batch: pd.DataFrame, codes: Ints) -> Ints | None:
    """Numbers for the stacked rows if many are exact copies, more than chance would make."""
    agreement = [np.sum((tally(column) / len(codes)) ** 2) for column in codes.T]
    if not agreement or np.prod(agreement) * len(codes) > 0.05:
        return None
    hashes = [
        pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in (source, batch)
    ]
    numbers = pd.factorize(np.concatenate(hashes))[0]
    repeated = sum(len(side) - len(np.unique(side)) for side in hashes)
    return numbers if repeated > 0.02 * len(numbers) else None


def _rough_share(scores: Floats, groups: Ints) -> float:
    """The share of variance between neighbouring groups, in the three columns that show most."""
    sizes, sums = group_sums(scores, groups)
    rest = len(groups) - len(sizes)
    if rest < 2 or not scores.shape[1]:
        return 0.0
    within = (scores.astype(float) ** 2).sum(axis=0) - (sums**2 / sizes[:, None]).sum(axis=0)
    within = np.maximum(within / rest, 1e-9)
    noise = 1 / sizes[1:] + 1 / sizes[:-1]
    jumps = (np.diff(sums / sizes[:, None], axis=0) ** 2 / noise[:, None]).mean(axis=0)
    real = special.fdtrc(2 * len(noise) / 3, rest, jumps / within) < 1e-3 / scores.shape[1]
    between = (jumps - within) / np.mean(2 / noise)
    shares = np.sort(np.where(real, between, 0))[::-1][:3]
    return float(0.6 * shares[0] + 0.4 * shares.mean())
