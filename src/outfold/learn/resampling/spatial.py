"""Spatial block cross-validation: compact areas, cut as in a k-d tree, are held out whole."""

import numpy as np

from outfold.core.arrays import Floats, Ints


def spatial_blocks(places: Floats, count: int) -> Ints:
    """Halve each area across its longer side until there are `count` or more.

    Unlike a grid, this leaves no block empty where rows cluster. Rows at one place stay together,
    and rows with no place form one more block.
    """
    known = ~np.isnan(places).any(axis=1)
    areas = [np.flatnonzero(known)]
    for _ in range(int(np.ceil(np.log2(count)))):
        areas = [half for area in areas for half in _halves(places, area)]
    blocks = np.full(len(places), len(areas))
    for block, area in enumerate(areas):
        blocks[area] = block
    return blocks


def _halves(places: Floats, area: Ints) -> list[Ints]:
    if not len(area):
        return []
    along = places[area, np.argmax(np.ptp(places[area], axis=0))]
    middle = np.median(along)
    lower = along < middle if middle > along.min() else along <= middle
    return [half for half in (area[lower], area[~lower]) if len(half)]
