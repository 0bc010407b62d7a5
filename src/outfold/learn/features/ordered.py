"""A date or a boolean as one number that keeps its order, for a monotone constraint on it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable


@storable("ordered_encoder")
@dataclass(frozen=True)
class OrderedEncoder:
    # A boolean's spellings of false and true. A date has none, and is counted in days.
    levels: tuple[str, ...] = ()
    parts: ClassVar[tuple[str, ...]] = ("",)

    def encode(self, column: pd.Series) -> Floats:
        if self.levels:
            codes = pd.Index(self.levels).get_indexer(column)
            return np.where(codes < 0, np.nan, codes)[:, None]
        instants = column.to_numpy("datetime64[us]")
        return ((instants - np.datetime64(0, "D")) / np.timedelta64(1, "D"))[:, None]


def fit_ordered(
    column: pd.Series, targets: Floats | None = None, seed: int = 0
) -> tuple[OrderedEncoder, Floats]:
    coder = OrderedEncoder(tuple(column.cat.categories) if column.dtype == "category" else ())
    return coder, coder.encode(column)
