"""The rows that a challenger is trained on, and the hold-out rows that are new to both models."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.monitoring.realised_loss import MIN_LABELS
from outfold.analysis.monitoring.row_digests import Mask, RowSet, take_rows
from outfold.analysis.predictor import ServedPredictor
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.analysis.promotion.merging import MergedTable, with_own_levels
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.settings.analysis import ChallengeSettings
from outfold.data.batch_conversion import LARGE_CELLS
from outfold.data.structure.duplicates import duplicate_sets
from outfold.data.structure.times import as_times
from outfold.data.table import Table

# Half to compare on, and half to learn something new from.
MIN_NEW = 2 * MIN_LABELS
_MAX_HELD_OUT = 100_000  # bounds the time of the jackknife
# With fewer groups than this, a verdict is about these groups, so their rows count singly.
_MIN_GROUPS = 10
_MAX_UNLABELLED_RUN = 0.01  # of the training rows; more in a row are a batch of their own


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


@dataclass(frozen=True)
class ChallengerRows:
    # How many labelled rows in the window are new.
    new_labels: int = 0
    # Whether the champion's training rows are on record.
    traced: bool = True
    # None if there is too little to retrain on.
    training: Table | None = None
    # The rows to compare on, if there is a champion, and the independent unit of each.
    held_out: tuple[Table, Ints] | None = None


def challenger_rows(
    inputs: LifecycleInputs,
    champion: ServedPredictor | None,
    trained: RowSet | None,
    tried: RowSet | None,
    settings: ChallengeSettings,
    needed: tuple[str, ...] = (),
    needs_cells: bool = False,
) -> ChallengerRows:
    """`trained` are the champion's rows, and `tried` those that the last challenger met.

    Like any large training table, the challenger's lets go of its cells unless it `needs_cells`.
    """
    if (merged := inputs.merged) is None or not len(labelled := merged.labelled):
        return ChallengerRows()
    time = merged.header.find(settings.time, "--time") if settings.time else None
    times = merged.column(time, labelled) if time and settings.span else None
    rows = in_window(len(labelled), times, settings.span)
    if champion is None:
        return ChallengerRows(len(rows), True, _training_table(merged, rows, needs_cells))

    in_batch = labelled >= merged.batch_start
    if trained is None:
        new = in_batch | merged.delayed(labelled)
    else:
        new = ~trained.holds(merged.digests(trained.columns))
    if tried is not None:  # or trying often enough would always win
        new = new & ~tried.holds(merged.digests(tried.columns))
    reference, window = reference_of(champion)[0], labelled[rows]
    group = merged.header.find(settings.group, "--group") if settings.group else reference.group
    counted = ChallengerRows(int(new[rows].sum()), trained is not None)
    if counted.new_labels < MIN_NEW:
        return counted

    def column(name: str | None) -> pd.Series | None:
        return merged.column(name, window) if name and name in merged.header.frame else None

    # These columns are freed before the training table is read.
    holdout = split_holdout(
        pd.DataFrame({name: column(name) for name in needed or champion.columns}, copy=False),
        column(inputs.target),
        new[rows],
        in_batch[rows],
        settings.holdout,
        column(time or reference.records.time),
        column(group),
        settings.seed,
    )
    if holdout is None:
        return counted
    training = _training_table(merged, rows[holdout.training], needs_cells)
    ascending, order = np.unique(window[holdout.held_out], return_inverse=True)
    held_out = take_rows(merged.take(ascending, cells=True), order), holdout.units
    return replace(counted, training=training, held_out=held_out)


def _training_table(merged: MergedTable, chosen: Ints, needs_cells: bool) -> Table:
    """The chosen ones of the labelled rows, each with any few unlabelled rows that follow it.

    Those are rows that never get a label, such as cancelled orders, and the drift reference needs
    them. A long run is a batch that awaits its labels, which the model cannot speak for.
    """
    labelled = merged.labelled
    following = np.diff(labelled, append=len(merged)) - 1
    following[following >= max(MIN_NEW, _MAX_UNLABELLED_RUN * len(chosen))] = 0
    sizes = following[chosen] + 1
    starts = np.repeat(labelled[chosen] - (np.cumsum(sizes) - sizes), sizes)
    cells = needs_cells or len(starts) * len(merged.header.frame.columns) <= LARGE_CELLS
    return with_own_levels(merged.take(starts + np.arange(len(starts)), cells))
