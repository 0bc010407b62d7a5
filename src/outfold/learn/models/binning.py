"""Quantile binning, for the families that work on counts."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable


@storable("quantile_bins")
@dataclass(frozen=True)
class Bins:
    # For each column, the highest value of every state but the last.
    cuts: tuple[Floats, ...]

    @property
    def sizes(self) -> Ints:
        return np.array([len(cuts) + 2 for cuts in self.cuts], np.intp)

    def states(self, x: Floats) -> Ints:
        """0 for a missing value, then from 1 upwards with the value."""
        states = np.empty(x.shape, np.intp)
        for column, cuts in enumerate(self.cuts):
            states[:, column] = np.searchsorted(cuts, x[:, column]) + 1
        return np.where(np.isnan(x), 0, states)


def fit_bins(x: Floats, categorical: tuple[int, ...], most: int) -> Bins:
    """Numbers get states of about equal size. Each code of a category is a state."""
    cuts = []
    for position, column in enumerate(x.T):
        values = column[~np.isnan(column)]
        if position in categorical:
            cuts.append(np.arange(values.max(initial=0)))
        elif len(distinct := np.unique(values)) <= most:
            cuts.append(distinct[:-1])
        else:
            cuts.append(np.unique(np.quantile(values, np.arange(1, most) / most, method="lower")))
    return Bins(tuple(cuts))
