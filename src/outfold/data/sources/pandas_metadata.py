"""What pandas notes in a Parquet or Feather file, used to give the cells that the frame had."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.data.sources.frames import column_cells
from outfold.data.sources.views import without_views

_UNNAMED_INDEX = "__index_level_"


def register_pandas_types() -> None:
    """Arrow takes periods for integers until pandas has converted one, which registers the type."""
    pa.array(pd.array([], dtype="period[D]"))


class Restorer:
    """Is called on each piece of one file, in order. `count_rows` is seldom needed."""

    def __init__(self, count_rows: Callable[[], int]) -> None:
        self._count_rows = count_rows
        self._rows: int | None = None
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
        return without_views(pa.table([_as_in_frame(cells) for _, cells in columns], names=names))

    def _range(self, level: dict[str, Any], rows: int) -> list[tuple[str, pa.ChunkedArray]]:
        if self._rows is None:
            self._rows = self._count_rows()
        try:
            whole = range(level["start"], level["stop"], level["step"])
        except (KeyError, TypeError, ValueError):
            return []
        # A file that holds only a part of the frame still describes the whole of its index.
        if len(whole) != self._rows:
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
