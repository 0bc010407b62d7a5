"""What a challenger is set: its rows, and the champion's own question."""

from dataclasses import dataclass

import numpy as np

from outfold.analysis.monitoring.row_digests import RowSet, take_rows
from outfold.analysis.promotion.holdout import HoldOut, in_window, split_holdout
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.analysis.promotion.merging import with_own_levels
from outfold.core.arrays import Floats
from outfold.core.errors import InputError
from outfold.core.settings.production import LifecycleSettings
from outfold.core.settings.train import TrainSettings
from outfold.data.table import Table
from outfold.serving.model import Model


@dataclass(frozen=True)
class ChallengerRows:
    # The labelled rows in the window, and how many of them are new.
    window: Table | None = None
    new_labels: int = 0
    # None if there is too little to retrain on.
    holdout: HoldOut | None = None
    # Whether the champion's training rows are on record.
    traced: bool = True

    @property
    def training(self) -> Table:
        assert self.window is not None and self.holdout
        return with_own_levels(take_rows(self.window, self.holdout.training))

    def held_out(self, weight: str | None) -> tuple[Table, Floats | None]:
        """The rows to compare on, and their weights from the column `weight`."""
        assert self.window is not None and self.holdout
        rows = take_rows(self.window, self.holdout.held_out)
        if weight is None:
            return rows, None
        return rows, rows.frame[rows.find(weight, "--weight")].fillna(0).to_numpy()


def challenger_rows(
    inputs: LifecycleInputs,
    champion: Model | None,
    trained: RowSet | None,
    tried: RowSet | None,
    settings: LifecycleSettings,
) -> ChallengerRows:
    """`trained` are the champion's rows, and `tried` those that the last challenger met."""
    if (merged := inputs.merged) is None:
        return ChallengerRows()
    labelled = np.flatnonzero(merged.table.frame[inputs.target].notna())
    if not len(labelled):
        return ChallengerRows()
    table = take_rows(merged.table, labelled)
    clock = table.find(settings.time, "--time") if settings.time else None
    rows = in_window(len(table), table.frame[clock] if clock else None, settings.span)
    window = take_rows(table, rows)
    if champion is None:
        everything, nothing = np.arange(len(rows)), rows[:0]
        return ChallengerRows(
            window, len(rows), HoldOut(everything, nothing, nothing, from_batch=False)
        )

    recent = (merged.in_batch | merged.late)[labelled]
    new = recent if trained is None else ~trained.holds(table.frame)
    if tried is not None:  # or trying often enough would always win
        new = new & ~tried.holds(table.frame)
    assert champion.reference
    frame = window.frame
    group = table.find(settings.group, "--group") if settings.group else champion.reference.group
    holdout = split_holdout(
        frame[list(champion.columns)],
        frame[inputs.target],
        new[rows],
        merged.in_batch[labelled][rows],
        settings.holdout,
        frame.get(clock or champion.reference.records.time),
        frame.get(group),
        settings.seed,
    )
    return ChallengerRows(window, int(new[rows].sum()), holdout, trained is not None)


def training_settings(
    settings: LifecycleSettings, inputs: LifecycleInputs, champion: Model | None
) -> TrainSettings:
    """The challenger answers the champion's question: the same task and positive class."""
    assert inputs.merged
    table = inputs.merged.table
    values = {name: getattr(settings, name) for name in TrainSettings.model_fields}
    given = (*settings.keep, *settings.structure, settings.weight)
    needed = {table.find(name, "A setting") for name in given if name}
    needed |= set(champion.columns if champion else ())
    names = [name for name in (*inputs.merged.counters, inputs.id_column) if name in table.frame]
    values["drop"] = tuple(dict.fromkeys([*settings.drop, *(n for n in names if n not in needed)]))
    values |= {"data": f"the window of {settings.register_as}", "out": None}
    if champion and (target := champion.target):
        if settings.task and (settings.task in ("binary", "multiclass")) != bool(target.classes):
            raise InputError(
                f"The champion of {settings.register_as!r} is a {target.task} model, so it cannot "
                f"be compared with a {settings.task} one. Give register another name."
            )
        two = table.frame[inputs.target].nunique() == 2
        kind = ("binary" if two else "multiclass") if target.classes else target.task
        values["task"] = settings.task or kind
        if two and target.positive is not None and settings.positive is None:
            values["positive"] = target.classes[target.positive]
    return TrainSettings(**values)
