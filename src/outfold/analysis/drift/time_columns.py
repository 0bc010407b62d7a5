"""The time columns of a batch. They move on with every batch, and that is no drift."""

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import (
    MISSING,
    BinnedTable,
    LevelBins,
    QuantileBins,
    as_numbers,
    kind_of,
    rank_scores,
)
from outfold.analysis.drift.design_effect import is_autocorrelated
from outfold.core.arrays import Ints
from outfold.data.structure.names import is_calendar
from outfold.data.structure.time_columns import is_calendar_in_runs, time_advances
from outfold.data.structure.times import as_times, is_sorted

_MANY_LEVELS = 20  # so many levels, each standing together, are groups and not a sort


def find_batch_time_columns(source: BinnedTable, batch: pd.DataFrame) -> list[str]:
    """The columns that show when the rows were recorded, dates first."""
    found = []
    for (name, binning), codes in zip(source.bins.items(), source.codes.T, strict=True):
        in_order, dated = is_sorted(codes[codes != MISSING]), binning.kind == "datetime"
        if not (in_order or dated or is_calendar(name) or name == source.time):
            continue
        times, advances = as_numbers(batch[name]), False
        if isinstance(binning, QuantileBins) and binning.kind != "text":
            advances = time_advances(name, times, binning.percentiles, in_order, dated)
        if name == source.time or advances or is_calendar_in_runs(name, times):
            found.append(name)
    return sorted(found, key=lambda name: source.bins[name].kind != "datetime")


def time_order(column: pd.Series) -> tuple[Ints, float]:
    """The positions from earliest to latest, and the time that they cover."""
    if kind_of(column) in ("category", "text"):
        # Each label lasts one step. Only those that are no known period are sorted as text.
        periods = as_times(column)
        keys = column.astype("string") if periods is None else periods
        steps, labels = pd.factorize(keys, sort=True)
        return np.argsort(steps, kind="stable"), float(len(labels))
    times = as_numbers(column)
    moments = np.unique(times[~np.isnan(times)])
    duration = np.ptp(moments) + np.diff(moments).min() if len(moments) > 1 else 0.0
    return np.argsort(times, kind="stable"), float(duration)


def order_matters(source: BinnedTable, batch: pd.DataFrame) -> bool:
    """Whether both files are series, as opposed to shuffled or sorted by some column's value."""
    if not is_autocorrelated(rank_scores(source.codes)):
        return False
    sides = (source.codes, source.encode(batch))
    for at, (name, binning) in enumerate(source.bins.items()):
        both = [side[side[:, at] != MISSING, at] for side in sides]
        if isinstance(binning, LevelBins):
            both = [pd.factorize(side)[0] for side in both]
            if both[0].max(initial=0) >= _MANY_LEVELS:
                continue
        elif binning.kind == "number":
            both[1] = as_numbers(batch[name].dropna())
        if all(map(is_sorted, both)):
            return False
    return is_autocorrelated(rank_scores(sides[1]))
