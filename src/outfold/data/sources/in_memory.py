"""Polars, Arrow and plain records, turned into the pandas frame that everything else takes.

Its columns stay in Arrow's types, so no value is rounded or guessed before the reader sees it.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from outfold.core.errors import InputError, listing
from outfold.core.settings.related import with_sources
from outfold.data.columns.cells import from_objects
from outfold.data.limits import check_width
from outfold.data.sources.frames import PandasRestorer, column_cells


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    def collect_schema(self) -> Any: ...

    def collect(self) -> Any: ...


Record: TypeAlias = Mapping[str, Any]
Data: TypeAlias = str | Path | pd.DataFrame | ArrowStream | LazyFrame | Record | Sequence[Record]


def as_pandas(data: Any) -> Any:
    """Anything that is no table in memory comes back as it is. A stream can be read only once."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
        data = data.collect()
    if hasattr(type(data), "__arrow_c_stream__"):
        table = _streamed(data)
        return _frame(table.column_names, table.columns)
    # One of SciPy's sparse arrays is a dict.
    if isinstance(data, Mapping) and not hasattr(data, "shape"):
        return _of_mapping(data)
    if isinstance(data, list | tuple) and all(isinstance(each, Mapping) for each in data):
        return _of_records(data)
    return data


def hold_frames(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Settings are text, so each related table in memory is held apart under a name."""
    frames = {}

    def named(name: str, data: Any) -> Any:
        if not isinstance(frame := as_pandas(data), pd.DataFrame):
            return data
        frames[key := f"DataFrame (related {name})"] = frame
        return key

    return {k: with_sources(v, named) if k == "related" else v for k, v in settings.items()}, frames


def _streamed(data: ArrowStream) -> pa.Table:
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
        check_width(table.num_columns)
        return PandasRestorer(table.__len__)(table)
    except pa.ArrowException as error:
        raise InputError(
            f"This {type(data).__name__} cannot be read as a table ({error}). Give a table whose "
            "columns hold numbers, text, booleans or dates."
        ) from error


def _of_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    """One record, or a list for each column, or what `DataFrame.to_dict()` gives."""
    if data and all(isinstance(each, Mapping) for each in data.values()):
        rows = dict.fromkeys(chain.from_iterable(data.values()))
        # Otherwise it is one record, all of whose fields are nested.
        if not all(isinstance(row, str) for row in rows):
            data = {name: [cells.get(row) for row in rows] for name, cells in data.items()}
    lengths = {name: _length(cells) for name, cells in data.items()}
    first = next(iter(lengths.values()), None)
    if odd := [str(name) for name, length in lengths.items() if length != first]:
        raise InputError(
            f"In this dict, {str(next(iter(data)))!r} has another length than {listing(odd)}. Give "
            "every column a list of the same length, or give a list of records."
        )
    if first is None:
        return _of_records([data])
    return _frame(list(data), [_cells(each) for each in data.values()])


def _length(cells: Any) -> int | None:
    is_column = pd.api.types.is_list_like(cells, allow_sets=False) and hasattr(cells, "__len__")
    return len(cells) if is_column and not isinstance(cells, Mapping) else None


def _cells(column: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(column, pd.Series):
        return column_cells(column)
    if isinstance(column, pa.Array) or hasattr(column, "__arrow_c_stream__"):
        return pa.chunked_array(column)
    if getattr(column, "ndim", 0) == 1:
        return column_cells(pd.Series(column))
    return from_objects(list(column))


def _of_records(records: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    """A key that a record lacks is a missing value."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(names))
    return _frame(names, [from_objects([each.get(name) for each in records]) for name in names])


def _frame(names: list[Any], columns: list[Any]) -> pd.DataFrame:
    # Numbered first, so that a repeated name reaches the reader, which refuses it.
    arrays = dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns)))
    frame = pd.DataFrame(arrays, copy=False)
    frame.columns = names
    return frame
