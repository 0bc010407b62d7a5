"""Groups of correlated features of any kinds, which are permuted together to measure importance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from outfold.analysis.explanation.sampling import is_category, is_text
from outfold.core.arrays import Floats

# Columns that are this strongly associated, on average, can stand in for one another.
_GROUPED_FROM = 0.8
_MAX_LEVELS = 12  # bounds the indicators of one category


def associations(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """From 0 to 1, for each of the named columns (rows) with every column of the frame.

    This is the size of Spearman's correlation between numbers, Cramér's V between categories and
    the correlation ratio between the two kinds, each less what chance alone gives.
    """
    bases = [_basis(column) for _, column in frame.items()]
    sizes = np.array([basis.shape[1] for basis in bases])
    chosen = frame.columns.get_indexer(names)
    squares = (np.hstack([bases[column] for column in chosen]).T @ np.hstack(bases)) ** 2
    squares = np.add.reduceat(squares, np.cumsum(sizes[chosen]) - sizes[chosen], axis=0)
    squares = np.add.reduceat(squares, np.cumsum(sizes) - sizes, axis=1)
    chance = np.outer(sizes[chosen], sizes) / max(len(frame) - 1, 1)
    room = np.maximum(np.minimum.outer(sizes[chosen], sizes) - chance, 0.5)
    strengths = np.sqrt(np.clip((squares - chance) / room, 0, 1))
    strengths[np.arange(len(chosen)), chosen] = 1
    return pd.DataFrame(strengths, index=list(names), columns=frame.columns)


def groups_of(strengths: pd.DataFrame) -> list[tuple[str, ...]]:
    """The row names in groups, each followed by any other column that is close to one of them."""
    names = strengths.index
    labels = np.ones(len(names), int)
    if len(names) > 1:
        distances = squareform(1 - strengths[names].to_numpy(), checks=False)
        labels = fcluster(linkage(distances, "average"), 1 - _GROUPED_FROM, "distance")
    label_of = dict(zip(names, labels, strict=True))
    others = strengths.drop(columns=names)
    closest = others.loc[:, others.max() >= _GROUPED_FROM].idxmax()
    label_of |= {name: label_of[nearest] for name, nearest in closest.items()}
    groups: dict[int, list[str]] = {}
    for name, label in label_of.items():
        groups.setdefault(label, []).append(name)
    return [tuple(group) for group in groups.values()]


def _basis(column: pd.Series) -> Floats:
    """Centred, orthonormal vectors that span a number's ranks or a category's commonest levels."""
    if is_category(column) or is_text(column.dtype):
        # Coded by first appearance, so that a copy with other level names gets the same basis.
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        common = np.argsort(-counts, kind="stable")[: min(_MAX_LEVELS, max(len(counts) - 1, 1))]
        indicators = codes[:, None] == common
        if len(counts) > 1:
            return np.linalg.qr(indicators - indicators.mean(axis=0))[0]
        return np.zeros((len(column), 1))
    ranks = column.rank().to_numpy()
    centred = np.nan_to_num(ranks - (np.count_nonzero(~np.isnan(ranks)) + 1) / 2)
    return (centred / (np.linalg.norm(centred) or 1))[:, None]
