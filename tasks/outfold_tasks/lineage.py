"""Which rows a registered model learnt from, so that it is never compared on them."""

from collections.abc import Iterable

from outfold.adapters.runtime.run import current_run
from outfold.adapters.tracking.registry import TRAINING_ROWS
from outfold.analysis.monitoring.row_digests import RowSet
from outfold.core import storage
from outfold.data.table import Table
from outfold_tasks.stage import stage


@stage("Noting the training rows")
def note_training_rows(table: Table, target: str, columns: Iterable[str]) -> None:
    storage.dump(RowSet.of(table, target, columns), current_run().extras / TRAINING_ROWS)
