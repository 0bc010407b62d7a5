"""A pandas DataFrame, which is never changed, and the same cells from a file that pandas saved."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.data.columns.cells import from_objects
from outfold.data.limits import check_width
from outfold.data.sources.batch import flattened

_UNNAMED_INDEX = "__index_level_"


def read_frame(frame: pd.DataFrame) -> Iterator[pa.Table]:
    check_width(frame.shape[1])
    # A named index is data, as it is in a Parquet file. An unnamed one only numbers the rows.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame]
    # Each column is converted whole, as the type of a column of objects depends on all of them.
    if not frame.empty:
        yield flattened(pa.table([column_cells(each) for _, each in frame.items()], names=names))


def column_cells(column: pd.Series) -> pa.Array:
    kind = column.dtype
    # Arrow takes several times as long to inspect a Series as to wrap its numbers.
    if isinstance(kind, np.dtype) and kind.kind in "fiub":
        return pa.array(column.to_numpy(), from_pandas=True)
    if isinstance(kind, pd.ArrowDtype):
        return column.array.__arrow_array__()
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


class PandasRestorer:
    """Is called on each piece of one file, in order. `count_rows` is seldom needed."""

    def __init__(self, count_rows: Callable[[], int]) -> None:
        self._count_rows = lru_cache(count_rows)
        self._done = 0

    def __call__(self, piece: pa.Table) -> pa.Table:
        # Arrow trusts a file's text and offsets, and would crash on damaged ones later.
        piece.validate(full=True)
        levels = _index_levels(piece.schema)
        stored = zip(piece.column_names, piece.columns, strict=True)
        columns = [each for each in stored if not each[0].startswith(_UNNAMED_INDEX)]
        # A named index is stored last or, if it is a range, only by its ends.
        columns.sort(key=lambda each: each[0] not in levels)
        for level in levels:
            if isinstance(level, dict) and str(level.get("name")) not in ("None", *dict(columns)):
                columns[:0] = self._range(level, len(piece))
        self._done += len(piece)
        names = [name for name, _ in columns]
        return flattened(pa.table([_as_in_frame(cells) for _, cells in columns], names=names))

    def _range(self, level: dict[str, Any], rows: int) -> list[tuple[str, pa.ChunkedArray]]:
        try:
            whole = range(level["start"], level["stop"], level["step"])
        except (KeyError, TypeError, ValueError):
            return []
        # A file that holds only a part of the frame still describes the whole of its index.
        if len(whole) != self._count_rows():
            return []
        values = whole.start + whole.step * np.arange(self._done, self._done + rows)
        return [(str(level["name"]), pa.chunked_array([values]))]


def _index_levels(schema: pa.Schema) -> list[Any]:
    try:
        return list(schema.pandas_metadata["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


def _as_in_frame(cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Periods and intervals are stored as integers and records."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not getattr(kind, "extension_name", "").startswith("pandas."):
        return cells
    if kind != cells.type:
        cells = pa.chunked_array([c.dictionary.take(c.indices) for c in cells.chunks], kind)
    converted = column_cells(cells.to_pandas())
    # Without a value, a piece of intervals would have no type.
    return converted.cast(pa.large_string()) if "interval" in kind.extension_name else converted
