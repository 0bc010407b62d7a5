"""The stretch of time that a table covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.arrays import Floats
from outfold.resampling.times import as_times
from outfold.storage import storable


def calendar_times(columns: Mapping[str, pd.Series], names: Sequence[str]) -> Floats:
    """One number for each row from columns such as year, month and day, in that order."""
    times = np.zeros(len(columns[names[0]]))
    for name in names:
        times = times * 100 + columns[name].to_numpy()
    return times


@storable
@dataclass(frozen=True)
class Period:
    # One column that tells the time, or the parts of a calendar.
    columns: tuple[str, ...]
    first: float
    last: float

    def holds(self, frame: pd.DataFrame) -> Floats:
        """Which rows lie inside it. The last time does not, since more of it may be to come."""
        if len(self.columns) > 1:
            times = calendar_times(frame, self.columns)
        else:
            times = np.asarray(as_times(frame[self.columns[0]]))
        return (self.first <= times) & (times < self.last)
