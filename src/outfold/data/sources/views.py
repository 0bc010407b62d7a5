"""Arrow's view and run-end layouts as the ordinary ones, which all of its functions support."""

import pyarrow as pa
import pyarrow.compute as pc

from outfold.data.sources.batch import flattened

_ORDINARY = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def without_views(table: pa.Table) -> pa.Table:
    table = flattened(table)
    return pa.table(list(map(_ordinary, table.columns)), names=table.column_names)


def _ordinary(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = cells.type
    if pa.types.is_run_end_encoded(kind):
        return _ordinary(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and kind.value_type in _ORDINARY:
        # Polars numbers its levels without a sign, which pandas does not take.
        return cells.cast(pa.dictionary(pa.int32(), _ORDINARY[kind.value_type]))
    return cells.cast(_ORDINARY[kind]) if kind in _ORDINARY else cells
