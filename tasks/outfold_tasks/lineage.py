"""Which rows a registered model learnt from, so that it is never compared on them."""

from collections.abc import Iterable

from outfold import storage
from outfold.production.rows import RowSet
from outfold.runtime.run import current_run
from outfold.tables.table import Table
from outfold_tasks.stage import stage

TRAINING_ROWS = "training-rows.zip"


@stage("Noting the training rows")
def note_training_rows(table: Table, target: str, columns: Iterable[str]) -> None:
    columns = list(columns)
    labelled = table.frame.loc[table.frame[target].notna(), columns]
    storage.dump(RowSet.of(labelled, columns), current_run().extras / TRAINING_ROWS)
