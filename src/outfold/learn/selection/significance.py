"""Keep the columns that are related to the target, each on its own."""

from scipy.stats import false_discovery_control

from outfold.core.arrays import Floats, Ints
from outfold.learn.selection.screening import p_values, strongest

FALSE_DISCOVERY_RATE = 0.1


def by_significance(columns: Floats, basis: Floats, seed: int) -> Ints:
    adjusted = false_discovery_control(p_values(columns, basis))
    return strongest(columns, basis, int((adjusted <= FALSE_DISCOVERY_RATE).sum()))
