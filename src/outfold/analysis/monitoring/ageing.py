"""Features such as a customer's tenure, which outgrow the training rows with time alone.

Every later batch of a panel lies beyond them, however often the model is retrained. So the labels
of one such batch speak for the next, up to a limit.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from outfold.analysis.drift.binning import QuantileBins, as_numbers
from outfold.analysis.drift.column_tests import ColumnDrift
from outfold.analysis.monitoring.realised_loss import Measurement

# Labels speak for batches up to this many times as old as their own, so their word lapses.
_MAX_OLDER = 2
_MIN_LABELS = 100  # or half of a smaller batch


def age_of(beyond: Sequence[ColumnDrift], elapsed: Collection[str], batch: pd.DataFrame) -> float:
    """How far the columns that lie `beyond` the training rows reach, in their training ranges.

    It is 0 unless there are some, and all are `elapsed` times.
    """
    ages = []
    for column in beyond:
        binning = column.binning
        if column.name not in elapsed or not isinstance(binning, QuantileBins):
            return 0.0
        excess = np.nanquantile(binning.excess(as_numbers(batch[column.name])), 0.99)
        ages.append(1 + excess / (np.ptp(binning.percentiles) or 1))
    return float(max(ages, default=0))


def is_cleared(age: float, rows: int, earlier: Sequence[Measurement], tolerance: float) -> bool:
    """Whether a labelled batch was of a like age, and neither it nor a later one showed harm."""
    for each in reversed(earlier):
        if each.rise >= tolerance:
            return False
        if each.rows >= min(_MIN_LABELS, rows / 2) and 0 < age <= _MAX_OLDER * each.age:
            return True
    return False
