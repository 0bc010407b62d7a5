"""Rows of Python objects, from JSON or a database, whose keys and types may change at any row."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc

from outfold.data.columns.cells import spelled
from outfold.data.columns.numbers import EXACT_BELOW
from outfold.data.limits import check_width
from outfold.data.sources.batch import Request, resized

# The cells that are held as Python objects at one time, whatever the size of a batch.
BLOCK_CELLS = 500_000

# A count of rows, and the columns that those rows have.
Block = tuple[int, dict[str, pa.Array]]


def uniform_tables(blocks: Iterable[Block], request: Request) -> Iterator[pa.Table]:
    """The blocks with the columns and types of the whole. When streaming, they wait on disk."""
    kinds: dict[str, set[pa.DataType]] = {}
    long: set[str] = set()
    held: list[Block] = []
    with ExitStack() as stack:
        spool = stack.enter_context(tempfile.TemporaryFile()) if request.rows else None
        count = 0
        for count, block in enumerate(blocks, 1):  # noqa: B007
            for name, cells in block[1].items():
                kinds.setdefault(name, set()).update({cells.type} - {pa.null()})
                if _has_long_integers(cells):
                    long.add(name)
            check_width(len(kinds))
            if spool:
                pickle.dump(block, spool)
            else:
                held.append(block)
        if spool:
            spool.seek(0)
        # A null in place of a nested record is a gap in each of its fields, and no column.
        records = {name[:at] for name in kinds for at, mark in enumerate(name) if mark == "."}
        schema = pa.schema(
            (name, _common_type(seen, name in long))
            for name, seen in kinds.items()
            if seen or name not in records
        )
        again = (pickle.load(spool) if spool else held.pop(0) for _ in range(count))
        yield from resized((_conformed(block, schema) for block in again), request)


def _has_long_integers(cells: pa.Array) -> bool:
    ends = pc.min_max(cells).as_py().values() if pa.types.is_integer(cells.type) else ()
    return any(abs(end or 0) >= EXACT_BELOW for end in ends)


def _common_type(kinds: set[pa.DataType], has_long_integers: bool) -> pa.DataType:
    if len(kinds) <= 1:
        return next(iter(kinds), pa.null())
    if kinds == {pa.int64(), pa.float64()} and not has_long_integers:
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
