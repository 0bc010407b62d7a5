"""Typed rows to the columns that `predict` writes, with the checks that every interface makes."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.serving import OutputSettings
from outfold.data.counts import with_exposure_note
from outfold.data.notes import MAX_ROWS, Note, add_up, counted, findings_of
from outfold.data.table import Table
from outfold.serving.ranges import Ranges, far_rows

# Named in the warning, which counts the rest so as to stay readable.
_MAX_COLUMNS = 4


class InputCheck:
    """Checks the batches of one table in order, in the columns that a model uses."""

    def __init__(self, columns: Collection[str], ranges: Ranges) -> None:
        self._columns = columns
        self._ranges = {name: ranges[name] for name in columns if name in ranges}
        self._notes: tuple[Note, ...] = ()
        self._far: tuple[Note, ...] = ()
        self._far_rows = 0
        self.rows = 0

    def add(self, table: Table) -> None:
        table.require(self._columns)
        relevant = {None, *self._columns}
        self._notes = add_up([*self._notes, *(n for n in table.notes if n.column in relevant)])
        far = far_rows(self._ranges, table.frame)
        for name, rows in far.items():
            example = str(table.frame[name].iloc[rows[0]]).removesuffix(" 00:00:00")
            numbers = tuple((rows[:MAX_ROWS] + self.rows + 1).tolist())
            note = Note("out_of_range", len(rows), name, (example.removesuffix(".0"),), numbers)
            self._far = add_up([*self._far, note])
        self._far_rows += len(np.unique(np.concatenate([[], *far.values()])))
        self.rows += len(table)

    @property
    def findings(self) -> list[Finding]:
        raised = [finding for finding in findings_of(self._notes) if finding.raised]
        return [*raised, self._out_of_range()] if self._far else raised

    def _out_of_range(self) -> Finding:
        notes = sorted(self._far, key=lambda note: -note.count)
        details = [
            f"{note.count:,} in {note.column!r} ({note.examples[0]} in row {note.rows[0]:,})"
            for note in notes[:_MAX_COLUMNS]
        ]
        if len(notes) > _MAX_COLUMNS:
            details.append(f"others in {counted(len(notes) - _MAX_COLUMNS, 'more column')}")
        message = (
            f"{counted(self._far_rows, 'row')} with a value far outside the training range: "
            f"{'; '.join(details)}. Each was scored as the nearer end of that range. Check the "
            "unit, or name a code for missing values with --missing."
        )
        rows = sorted({row for note in notes for row in note.rows})[:MAX_ROWS]
        columns = tuple(str(note.column) for note in notes)
        return Finding("out_of_range", "warned", message, columns, tuple(rows), self._far_rows)


class Scorer(InputCheck):
    """Scores the batches of one table, and gathers what it noticed in them."""

    def __init__(self, predictor: ServedPredictor, settings: OutputSettings) -> None:
        main = predictor.parts.get(MAIN)
        if settings.threshold and (main is None or main.target.positive is None):
            raise InputError(
                "threshold needs a model of two classes. Leave it out; with more classes, train "
                "with costs."
            )
        self.predictor, self.settings = predictor, settings
        super().__init__(predictor.columns, predictor.ranges)

    def score(self, table: Table) -> pd.DataFrame:
        passed = self.check(table)
        return joined(passed, self.predictor.output_columns(table.frame, self.settings))

    def check(self, table: Table) -> dict[str, Any]:
        """Check the next batch, and give the columns that pass through to the output."""
        passed = table.find_ids(self.settings.id)
        if main := self.predictor.parts.get(MAIN):
            table = with_exposure_note(table, main.target, self.rows)
        self.add(table)
        return {name: table.raw(name).array for name in passed}


def joined(passed: dict[str, Any], columns: dict[str, Any] | pd.DataFrame) -> pd.DataFrame:
    for name in passed.keys() & set(columns):
        raise InputError(f"The output has a column {name!r} of its own. Rename yours.")
    return pd.DataFrame(passed | dict(columns.items()))
