"""The training window, and the hold-out rows on which champion and challenger are compared."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.concept_drift import MIN_LABELS
from outfold.analysis.monitoring.row_digests import Mask
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.data.structure.duplicates import duplicate_sets
from outfold.data.structure.times import as_times

# Half to compare on, and half to learn something new from.
MIN_NEW = 2 * MIN_LABELS
_MAX_HELD_OUT = 100_000  # bounds the time of the jackknife
# With fewer groups than this, a verdict is about these groups, so their rows count singly.
_MIN_GROUPS = 10


@dataclass(frozen=True)
class HoldOut:
    """Positions among the rows that were given."""

    training: Ints
    held_out: Ints
    # For each held-out row, the group, block of time or set of copies that it belongs to.
    units: Ints


def _times(column: pd.Series) -> Floats:
    if (times := as_times(column)) is None:
        raise InputError(f"{column.name!r} holds neither dates nor numbered periods. Check time.")
    return np.nan_to_num(times, nan=-np.inf)


def in_window(count: int, column: pd.Series | None, span: tuple[float, str] | None) -> Ints:
    """The latest rows. A window ends at the latest of them, not today, so that a run repeats."""
    rows = np.arange(count)
    if span is None:
        return rows
    length, unit = span
    if column is None:
        return rows[-int(np.ceil(length)) :]
    times = _times(column)
    if unit == "row":
        return np.sort(np.argsort(times, kind="stable")[-int(np.ceil(length)) :])
    if unit == "period":
        return rows[times >= np.unique(times)[-int(np.ceil(length)) :][0]]
    if not pd.api.types.is_datetime64_any_dtype(column):
        raise InputError(
            f"{column.name!r} holds no dates, so the window cannot be in days. Give it in periods "
            "or rows, such as '12 periods'."
        )
    return rows[times > times.max() - length]


def split_holdout(
    features: pd.DataFrame,
    labels: pd.Series,
    new: Mask,
    in_batch: Mask,
    share: float,
    time: pd.Series | None = None,
    group: pd.Series | None = None,
    seed: int = 0,
) -> HoldOut | None:
    """None if too few rows are new. The batch is most like what comes next, so it goes first."""
    rows = np.arange(len(features))
    copies = duplicate_sets(features, pd.factorize(labels)[0])
    copies = rows if copies is None else copies
    new = new & ~np.isin(copies, copies[~new])
    from_batch = len(np.unique(copies[new & in_batch])) >= MIN_NEW
    candidates = rows[new & in_batch] if from_batch else rows[new]
    if len(np.unique(copies[candidates])) < MIN_NEW:
        return None

    units, grouped = copies, False
    if group is not None:
        codes = pd.factorize(group)[0]
        if grouped := share * len(np.unique(codes[candidates])) >= _MIN_GROUPS:
            units = np.where(codes < 0, codes.max() + 1 + rows, codes)
    shuffled = np.random.default_rng(seed).permutation(units.max() + 1)[units[candidates]]
    times = np.zeros(len(rows)) if time is None else _times(time)
    order = candidates[np.lexsort((shuffled, times[candidates]))]
    held = order[-int(np.clip(round(share * len(order)), MIN_LABELS, _MAX_HELD_OUT)) :]
    if time is None:
        held = candidates[np.isin(units[candidates], units[held])]
    elif not grouped and times[held[0]] < times[held[-1]]:
        # Errors are autocorrelated, so they are counted in blocks.
        blocks = int(np.clip(np.sqrt(len(held)) / 2, _MIN_GROUPS, 20))
        units = np.zeros(len(rows), dtype=int)
        units[held] = np.arange(len(held)) * blocks // len(held)
    return HoldOut(rows[~np.isin(copies, copies[held])], held, units[held])
