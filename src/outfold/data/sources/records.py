"""Records whose keys and types may change at any row: JSON, JSON Lines, and a query's rows."""

import json
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from outfold.core.errors import InputError
from outfold.data.columns.cells import from_objects, spelled
from outfold.data.columns.numbers import has_long_integers
from outfold.data.limits import check_width
from outfold.data.notes import Note
from outfold.data.sources.batch import Request
from outfold.data.sources.text import open_text

_REMARKS = ("//", "#", "```")
# The first record of a block may have far fewer keys than the others.
_MIN_WIDTH = 20
# The cells that are held as Python objects at one time, whatever the size of a batch.
BLOCK_CELLS = 500_000
# Up to this much waits in memory, so that a small source needs no temporary file.
_SPOOL_BYTES = 2**24

# A count of rows, and the columns that those rows have.
Block = tuple[int, dict[str, pa.Array]]


def read(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    with open_text(file) as text:
        records = _by_row(_records(text, name, request.notes))
        yield from uniform_tables(_blocks(map(_flat, records)))


def _by_row(records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """By default pandas writes one object, which maps each column's row numbers to its cells."""
    head = list(islice(records, 2))
    columns = head[0] if len(head) == 1 and not all(map(str.isdigit, head[0])) else {}
    keys = {tuple(cells) if isinstance(cells, dict) else () for cells in columns.values()}
    if len(keys) == 1 and (rows := keys.pop()) and all(map(str.isdigit, rows)):
        return ({name: cells[row] for name, cells in columns.items()} for row in rows)
    return chain(head, records)


def _blocks(records: Iterator[dict[str, Any]]) -> Iterator[Block]:
    for first in records:
        part = [first, *islice(records, BLOCK_CELLS // max(len(first), _MIN_WIDTH))]
        keys = dict.fromkeys(chain.from_iterable(part))
        check_width(len(keys))
        yield len(part), {key: from_objects([record.get(key) for record in part]) for key in keys}


def _records(text: IO[str], name: str, skipped: list[Note]) -> Iterator[dict[str, Any]]:
    started = False
    for number, line in enumerate(text, 1):
        bare = line.strip()
        if not bare or bare.startswith(_REMARKS):
            code = "empty_rows" if not bare else "footer_rows" if started else "title_rows"
            skipped.append(Note(code, 1, examples=(bare,) if bare else ()))
            continue
        whole = not started and bare.startswith("[")
        started = True
        try:
            value = json.loads(line + text.read() if whole else _without_last_commas(bare))
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            number += getattr(error, "lineno", 1) - 1
            raise InputError(
                f"Line {number:,} of {name} is not valid JSON ({getattr(error, 'msg', error)}). "
                "Write one whole record on each line, or one array of records."
            ) from error
        for record in value if whole else [value]:
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {number:,} of {name} holds {str(record)[:40]!r}, where a record such as "
                    '{"age": 42} is needed.'
                )
            yield record


def _without_last_commas(line: str) -> str:
    line = line.removesuffix(",")
    return line[:-1].rstrip().removesuffix(",") + "}" if line.endswith("}") else line


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
    return flat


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
