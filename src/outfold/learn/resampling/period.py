"""The stretch of time that a table covers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.data.structure.times import as_times, calendar_times


@storable("training_period")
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
