"""What sets each cluster apart, in the user's own columns and units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.mining.clustering.space import Points, Space


@dataclass(frozen=True)
class Trait:
    """One column in one cluster, against the rows of the other clusters."""

    cluster: int
    column: str
    # The level that is most over-represented. None for a number or a date.
    level: object
    # Medians, or the shares of that level.
    inside: float | pd.Timestamp
    outside: float | pd.Timestamp
    # From -1 to 1. The chance that a member's value is above a stranger's, less the chance that
    # it is below (Cliff's delta). For a level this is the difference in shares.
    strength: float


def traits(frame: pd.DataFrame, clusters: Ints, space: Space) -> list[Trait]:
    found = []
    for name in space.columns:
        known = frame[name].notna().to_numpy()
        column, owners = frame[name][known], clusters[known]
        ranks = None if name in space.levels else column.rank().to_numpy()
        for cluster in np.unique(owners).tolist():
            member = owners == cluster
            if member.all():
                continue
            inside, outside = column[member], column[~member]
            if ranks is not None:
                delta = 2 * (ranks[member].mean() - ranks[~member].mean()) / len(ranks)
                found.append(Trait(cluster, name, None, inside.median(), outside.median(), delta))
            else:
                here = inside.value_counts(normalize=True)
                there = outside.value_counts(normalize=True).reindex(here.index, fill_value=0)
                level = (here - there).idxmax()
                shares = here.loc[level], there.loc[level]
                found.append(Trait(cluster, name, level, *shares, shares[0] - shares[1]))
    return sorted(found, key=lambda trait: (trait.cluster, -abs(trait.strength)))


def flat_map(points: Points) -> tuple[Floats, float]:
    """Rows on their two principal axes, and the share of the variance that those show.

    The axes ignore the clusters, since axes chosen to part them would part any division.
    """
    centred = points.values - points.values.mean(axis=0)
    left, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    flat = np.column_stack([left * spreads, np.zeros(len(left))])[:, :2]
    return flat, float((spreads[:2] ** 2).sum() / (spreads**2).sum())
