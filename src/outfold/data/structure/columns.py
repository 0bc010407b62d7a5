"""A table's columns as the detectors read them."""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.stats import sample_positions

INSPECTED_ROWS = 20_000  # enough to tell what kind of column this is


def inspected_rows(count: int) -> Ints:
    return sample_positions(count, INSPECTED_ROWS, seed=0)


def all_columns(problem: Problem) -> dict[str, pd.Series]:
    """The features, then the columns that were set aside."""
    frames = problem.features, problem.context
    return {str(name): column for frame in frames for name, column in frame.items()}


def numbers_of(column: pd.Series) -> Floats:
    """Numbers as they are, dates by rank, anything else as arbitrary codes. A blank is NaN."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float)
    codes = pd.factorize(column, sort=column.dtype.kind == "M")[0]
    return np.where(codes < 0, np.nan, codes)
