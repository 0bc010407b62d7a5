"""A pandas DataFrame, which is never changed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.data.columns.cells import from_objects
from outfold.data.limits import check_width
from outfold.data.sources.batch import Batch, Request, resized
from outfold.data.sources.views import without_views


def batches(frame: pd.DataFrame, request: Request) -> Iterator[Batch]:
    check_width(frame.shape[1])
    # A named index is data, as it is in a Parquet file. An unnamed one only numbers the rows.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if frame.empty:
        return
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame]
    # Each column is converted whole, as the type of a column of objects depends on all of them.
    table = pa.table([column_cells(each) for _, each in frame.items()], names=names)
    for part in resized([without_views(table)], request):
        yield Batch.of(part, request)


def column_cells(column: pd.Series) -> pa.Array:
    kind = column.dtype
    # Arrow takes several times as long to inspect a Series as to wrap its numbers.
    if isinstance(kind, np.dtype) and kind.kind in "fiub":
        return pa.array(column.to_numpy(), from_pandas=True)
    if isinstance(kind, pd.PeriodDtype):
        return pa.array(column.dt.start_time)
    if isinstance(kind, pd.CategoricalDtype):
        levels = column_cells(kind.categories.to_series())
        if isinstance(levels, pa.ChunkedArray):
            levels = levels.combine_chunks()
        codes = column.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(codes, levels, codes < 0)
    if isinstance(kind, pd.IntervalDtype | pd.SparseDtype) or kind.kind == "c" or kind == "object":
        return from_objects(column.astype(object).where(column.notna(), None).tolist())
    return pa.array(column, from_pandas=True)
