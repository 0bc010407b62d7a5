"""Cluster profiles: what sets each cluster apart, in the user's own columns and units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.mining.clustering.space import EncodedRows, FeatureSpace
from outfold.core.arrays import Floats, Ints

_NOTABLE = 0.3  # a weaker contrast is not worth a mention


@dataclass(frozen=True)
class ColumnContrast:
    """One column in one cluster, against the rows of the other clusters."""

    cluster: int
    column: str
    # The level that is most over-represented. None for a number or a date.
    level: object
    # Medians, or the shares of that level.
    inside: float | pd.Timestamp
    outside: float | pd.Timestamp
    # From -1 to 1. The chance that a member's value is above a non-member's, less the chance that
    # it is below (Cliff's delta). For a level this is the difference in shares.
    strength: float

    @property
    def notable(self) -> bool:
        return abs(self.strength) >= _NOTABLE


def cluster_profiles(
    frame: pd.DataFrame, clusters: Ints, space: FeatureSpace
) -> list[ColumnContrast]:
    found = [
        contrast for name in space.levels for contrast in _level_contrasts(frame[name], clusters)
    ]
    if space.scales:
        found += _number_contrasts(frame[list(space.scales)], clusters)
    return sorted(found, key=lambda contrast: (contrast.cluster, -abs(contrast.strength)))


def _number_contrasts(frame: pd.DataFrame, clusters: Ints) -> Iterator[ColumnContrast]:
    ranks, counts = frame.rank(), frame.count()
    for cluster in np.unique(clusters).tolist():
        if (member := clusters == cluster).all():
            return
        medians, means = frame.groupby(member).median(), ranks.groupby(member).mean()
        inside, outside = (medians.loc[side].to_dict() for side in (True, False))
        for name, delta in (2 * (means.loc[True] - means.loc[False]) / counts).dropna().items():
            yield ColumnContrast(cluster, name, None, inside[name], outside[name], delta)


def _level_contrasts(column: pd.Series, clusters: Ints) -> Iterator[ColumnContrast]:
    codes, levels = pd.factorize(column)
    counts = np.zeros((clusters.max() + 1, len(levels)))
    np.add.at(counts, (clusters[codes >= 0], codes[codes >= 0]), 1)
    for cluster, own in enumerate(counts):
        if own.any() and (others := counts.sum(axis=0) - own).any():
            here, there = own / own.sum(), others / others.sum()
            at = (here - there).argmax()
            yield ColumnContrast(
                cluster, column.name, levels[at], here[at], there[at], here[at] - there[at]
            )


def principal_components(points: EncodedRows) -> tuple[Floats, float]:
    """Rows on their two principal axes, and the share of the variance that those show.

    The axes ignore the clusters, since axes chosen to part them would part any division.
    """
    centred = points.values - points.values.mean(axis=0)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    projection = np.column_stack([left * singular, np.zeros(len(left))])[:, :2]
    return projection, float((singular[:2] ** 2).sum() / (singular**2).sum())
