"""The rows that a challenger is trained on, and those held out because they are new to both."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.monitoring.row_digests import RowSet, take_rows
from outfold.analysis.predictor import ServedPredictor
from outfold.analysis.promotion.holdout import in_window, split_holdout
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.analysis.promotion.merging import with_own_levels
from outfold.core.arrays import Ints
from outfold.core.settings.analysis import ChallengeSettings
from outfold.data.table import Table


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
) -> ChallengerRows:
    """`trained` are the champion's rows, and `tried` those that the last challenger met."""
    if (merged := inputs.merged) is None:
        return ChallengerRows()
    labelled = np.flatnonzero(merged.table.frame[inputs.target].notna())
    if not len(labelled):
        return ChallengerRows()
    table = take_rows(merged.table, labelled)
    time = table.find(settings.time, "--time") if settings.time else None
    rows = in_window(len(table), table.frame[time] if time else None, settings.span)
    window = take_rows(table, rows)
    if champion is None:
        return ChallengerRows(len(rows), True, with_own_levels(window))

    recent = (merged.in_batch | merged.late)[labelled]
    new = recent if trained is None else ~trained.holds(table.frame)
    if tried is not None:  # or trying often enough would always win
        new = new & ~tried.holds(table.frame)
    reference, frame = reference_of(champion)[0], window.frame
    group = table.find(settings.group, "--group") if settings.group else reference.group
    holdout = split_holdout(
        frame[list(champion.columns)],
        frame[inputs.target],
        new[rows],
        merged.in_batch[labelled][rows],
        settings.holdout,
        frame.get(time or reference.records.time),
        frame.get(group),
        settings.seed,
    )
    counted = ChallengerRows(int(new[rows].sum()), trained is not None)
    if holdout is None:
        return counted
    training, held_out = (take_rows(window, each) for each in (holdout.training, holdout.held_out))
    return replace(counted, training=with_own_levels(training), held_out=(held_out, holdout.units))
