"""Features of a place: its coordinates rotated, and the mean target nearby at several scales."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from string import ascii_letters

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.data.structure.names import words_of
from outfold.learn.features.generated.cells import CellTable, cell_keys, fit_cells
from outfold.learn.features.generated.screening import SIGNIFICANT, Screen

_NORTH = frozenset({"latitude", "lat", "northing", "y"})
_EAST = frozenset({"longitude", "long", "lon", "lng", "easting", "x"})
# A tree cuts along an axis only, so it is given more of them.
_ANGLES = np.pi / 8 * np.array([1, 2, 3, 5, 6, 7])
# Squares along four standard deviations of the map: from a region down to a street.
_RESOLUTIONS = 2.0 ** np.arange(3, 10)
# Each grid is laid three times, shifted, so that a border between squares matters less.
_SHIFTS = (0, 1 / 3, 2 / 3)


@storable("coordinate_features")
@dataclass(frozen=True)
class Coordinates:
    columns: tuple[str, str]
    # Brings both to one unit, in which the map is about 1 wide.
    scales: Floats
    # One for each resolution and shift.
    tables: tuple[CellTable, ...] = ()

    def transform(self, frame: pd.DataFrame) -> Floats:
        grids = zip(self.tables, self._grids(frame), strict=True)
        return self._joined(frame, [table.look_up(keys) for table, keys in grids])

    def _points(self, frame: pd.DataFrame) -> Floats:
        return frame[list(self.columns)].to_numpy(float) * self.scales

    def _grids(self, frame: pd.DataFrame) -> Iterator[Ints]:
        # Rows without a place share a square far from all others.
        points = np.nan_to_num(self._points(frame), nan=1e9).clip(-1e9, 1e9)
        for resolution in _RESOLUTIONS:
            for shift in _SHIFTS:
                squares = np.floor(points * resolution + [shift, 2 * shift]).astype(np.int64)
                yield cell_keys(*squares.view(np.uint64).T)

    def _joined(self, frame: pd.DataFrame, by_grid: list[Floats]) -> Floats:
        north, east = np.hsplit(self._points(frame), 2)
        nearby = [
            sum(by_grid[at : at + len(_SHIFTS)]) for at in range(0, len(by_grid), len(_SHIFTS))
        ]
        return np.hstack([north * np.cos(_ANGLES) + east * np.sin(_ANGLES), *nearby])


def generate_coordinates(screen: Screen) -> Iterator[tuple[Coordinates, Floats]]:
    for columns in _coordinate_pairs(screen.frame):
        north, east = (screen.frame[name] for name in columns)
        # A degree of longitude shrinks toward the poles.
        in_degrees = "lat" in columns[0].lower() and north.abs().max() <= 90
        scales = np.array([1, np.cos(np.radians(north.mean())) if in_degrees else 1])
        if not (width := 4 * np.hypot(*(scales * [north.std(), east.std()]))) > 0:
            continue
        place = Coordinates(columns, scales / width)
        if any(screen.cell_evidence(keys) >= SIGNIFICANT for keys in place._grids(screen.sample)):
            fits = [fit_cells(k, screen.targets, screen.folds) for k in place._grids(screen.frame)]
            tables, values = zip(*fits, strict=True)
            yield replace(place, tables=tables), place._joined(screen.frame, list(values))


def _coordinate_pairs(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """Numbers whose names differ only in the word for the axis, as pickup_lat and pickup_lng."""
    numbers = [name for name, dtype in frame.dtypes.items() if dtype.kind == "f"]
    north, east = (
        {_without(axis, name): name for name in numbers if not axis.isdisjoint(words_of(name))}
        for axis in (_NORTH, _EAST)
    )
    return [(name, east[rest]) for rest, name in north.items() if rest in east]


def _without(axis: frozenset[str], name: str) -> tuple[str, ...]:
    """A name's other words, and what `words_of` leaves out, such as the 2 of lat2."""
    rest = (character for character in name if character not in ascii_letters)
    return (*(word for word in words_of(name) if word not in axis), *rest)
