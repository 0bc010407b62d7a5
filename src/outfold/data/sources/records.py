"""JSON Lines, or one JSON array of records."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from outfold.core.errors import InputError
from outfold.data.columns.cells import from_objects
from outfold.data.limits import check_width
from outfold.data.notes import Note
from outfold.data.sources.batch import Request
from outfold.data.sources.objects import BLOCK_CELLS, Block, uniform_tables
from outfold.data.sources.text import open_text

_REMARKS = ("//", "#", "```")
# The first record of a block may have far fewer keys than the others.
_MIN_WIDTH = 20


def read(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    with open_text(file) as text:
        yield from uniform_tables(_blocks(map(_flat, _records(text, name, request.notes))))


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
