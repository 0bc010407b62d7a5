"""Rows of Python objects, from JSON or a database, whose keys and types may change at any row."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from outfold.data.columns.cells import spelled
from outfold.data.columns.numbers import has_long_integers
from outfold.data.limits import check_width

# The cells that are held as Python objects at one time, whatever the size of a batch.
BLOCK_CELLS = 500_000
# Up to this much waits in memory, so that a small source needs no temporary file.
_SPOOL_BYTES = 2**24

# A count of rows, and the columns that those rows have.
Block = tuple[int, dict[str, pa.Array]]


def uniform_tables(blocks: Iterable[Block]) -> Iterator[pa.Table]:
    """The blocks with the columns and types of the whole. Large ones wait on disk until then."""
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    long: set[str] = set()
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for block in blocks:
            for name, cells in block[1].items():
                kinds[name] |= {cells.type} - {pa.null()}
                if has_long_integers(cells):
                    long.add(name)
            check_width(len(kinds))
            pickle.dump(block, spool)
        # A null in place of a nested record is missing in each of its fields, and is no column.
        records = {name[:at] for name in kinds for at, mark in enumerate(name) if mark == "."}
        schema = pa.schema(
            (name, _common_type(seen, name in long))
            for name, seen in kinds.items()
            if seen or name not in records
        )
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield _conformed(pickle.load(spool), schema)


def _common_type(kinds: set[pa.DataType], is_long: bool) -> pa.DataType:
    if len(kinds) <= 1:
        return next(iter(kinds), pa.null())
    if kinds == {pa.int64(), pa.float64()} and not is_long:
        return pa.float64()
    if all(map(pa.types.is_decimal128, kinds)):
        schemas = [pa.schema([("cells", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return pa.large_string()


def _conformed(block: Block, schema: pa.Schema) -> pa.Table:
    rows, columns = block

    def conformed(field: pa.Field) -> pa.Array:
        cells = columns.get(field.name, pa.nulls(rows))
        if field.type == pa.large_string() and cells.type not in (field.type, pa.string()):
            return spelled(cells.to_pylist())
        return cells.cast(field.type)

    return pa.table(list(map(conformed, schema)), schema=schema)
