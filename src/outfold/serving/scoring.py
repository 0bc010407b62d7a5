"""Typed rows to the columns that `predict` writes, a batch at a time."""

import pandas as pd

from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.serving import OutputSettings
from outfold.data.table import Table
from outfold.serving.inputs import InputCheck


class Scorer:
    """Scores the batches of one table, and gathers what it noticed in them."""

    def __init__(self, predictor: ServedPredictor, settings: OutputSettings) -> None:
        main = predictor.parts.get(MAIN)
        if settings.threshold and (main is None or main.target.positive is None):
            raise InputError(
                "threshold needs a model of two classes. Leave it out; with more classes, train "
                "with costs."
            )
        self._predictor, self._settings = predictor, settings
        self._check = InputCheck(predictor.columns, predictor.ranges)

    def score(self, table: Table) -> pd.DataFrame:
        passed = table.find(self._settings.id, "--id") if self._settings.id else None
        self._check.add(table)
        columns = self._predictor.output_columns(table.frame, self._settings)
        if passed in columns:
            raise InputError(f"The output has a column {passed!r} of its own. Rename yours.")
        identifiers = {passed: table.raw(passed).array} if passed else {}
        return pd.DataFrame(identifiers | columns)

    @property
    def rows(self) -> int:
        return self._check.rows

    @property
    def findings(self) -> list[Finding]:
        return self._check.findings
