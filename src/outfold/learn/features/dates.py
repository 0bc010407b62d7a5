"""Calendar features: a date as a count of days, and the cyclical encoding of its parts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable

# Each cycle's length in days.
_CYCLES = {"hour": 1.0, "weekday": 7.0, "day of month": 30.44, "day of year": 365.25}


@storable("date_encoder")
@dataclass(frozen=True)
class DateEncoder:
    cycles: tuple[str, ...]

    @property
    def parts(self) -> tuple[str, ...]:
        return ("", *(cycle + wave for cycle in self.cycles for wave in ("", " sine", " cosine")))

    def encode(self, column: pd.Series) -> Floats:
        instants = column.to_numpy("datetime64[us]")
        values = [_days_since(instants, np.datetime64(0, "D"))]
        for cycle in self.cycles:
            place = _place(instants, cycle)
            angle = 2 * np.pi * place / _CYCLES[cycle]
            values += [place, np.sin(angle), np.cos(angle)]
        return np.column_stack(values)


def fit_dates(column: pd.Series, targets: Floats | None, seed: int) -> tuple[DateEncoder, Floats]:
    instants = column.dropna().to_numpy("datetime64[us]")
    span = _days_since(instants.max(), instants.min()) if len(instants) else 0
    # A cycle that the rows have not gone round would only be the date again.
    cycles = [
        name for name, days in _CYCLES.items() if span > days and np.ptp(_place(instants, name))
    ]
    coder = DateEncoder(tuple(cycles))
    return coder, coder.encode(column)


def _days_since(instants: Floats, start: Floats | np.datetime64) -> Floats:
    return (instants - start) / np.timedelta64(1, "D")


def _place(instants: Floats, cycle: str) -> Floats:
    days = instants.astype("datetime64[D]")
    if cycle == "hour":
        return _days_since(instants, days)
    if cycle == "weekday":
        # Monday is 0, and 1970 began on a Thursday.
        return (_days_since(days, np.datetime64(0, "D")) + 3) % 7
    return _days_since(days, days.astype(f"datetime64[{'M' if cycle == 'day of month' else 'Y'}]"))
