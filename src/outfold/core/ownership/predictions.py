"""Which file of predictions may be replaced. A CSV has no room for a mark, so it is in the cache.

A file without one, from an earlier version or another machine, is known by its columns.
"""

import csv
import gzip
import hashlib
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from outfold.core.errors import OutfoldError
from outfold.core.ownership import marks
from outfold.core.stores import Place

_MAIN = re.compile("(.+_)?prediction", re.DOTALL)
_BESIDE = (
    r"prediction(_set)?|probability_.*|low|high|(reason|contribution)_\d+|other_contributions"
    "|baseline|explained|rate|quantile_0\\.\\d+"
)
# Far more than the header of any predictions.
_HEADER_BYTES = 2**20


def mark_predictions(path: Place) -> None:
    with suppress(OSError):
        _mark_of(path).parent.mkdir(parents=True, exist_ok=True)
        _mark_of(path).write_text(_content_key(path))


def holds_predictions(
    path: Place, clusters: bool = False, columns: Sequence[str] = (), ids: int = 1
) -> bool:
    """Whether the file is empty, is marked, or has exactly the `columns` about to be written.

    Until those are known, any columns that `predict` writes will do, after at most so many `ids`.
    """
    if not path.is_file():
        return False
    size = path.stat().st_size if isinstance(path, Path) else path.info()["size"]
    if not size:  # as `mktemp` leaves it, with nothing to lose
        return True
    with suppress(OSError):
        if _mark_of(path).read_bytes() == _content_key(path).encode():
            return True
    try:
        with path.open("rb") as file:
            names = _header(file, path.name.lower())
    except OutfoldError:
        raise
    except Exception:  # each library has its own ways to say that this is not its format
        return False
    if columns:  # in a CSV, a name that could run as a formula has an apostrophe before it
        return [name.lstrip("'") for name in names] == [name.lstrip("'") for name in columns]
    if clusters and names[-1:] == ["cluster"] and len(names) <= ids + 1:
        return True
    if "prediction" not in names[: ids + 1]:
        return False
    outputs = names[names.index("prediction") :]
    # The columns of a further target start with its name.
    prefixes = [re.escape(found[1] or "") for found in map(_MAIN.fullmatch, outputs) if found]
    known = re.compile(f"'?({'|'.join(prefixes)})({_BESIDE})", re.DOTALL)
    return all(map(known.fullmatch, outputs))


def _mark_of(path: Place) -> Path:
    name = hashlib.sha256(os.fsencode(str(path))).hexdigest()
    return marks.cache_folder() / "predictions" / name


def _content_key(path: Place) -> str:
    """A store's own details of an object change with it, and cost no download."""
    return marks.digest(path) if isinstance(path, Path) else str(path.call("ukey"))


def _header(file: IO[bytes], name: str) -> list[str]:
    if name.endswith(".parquet"):
        import pyarrow.parquet as pq

        return pq.read_schema(file).names
    if name.endswith(".xlsx"):
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_filelike(file) as book:
            (sheet,) = book.sheet_names  # a second sheet is someone's work
            rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=1)
            return list(map(str, rows[0]))
    start = (gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file).read(_HEADER_BYTES)
    lines = io.StringIO(start.decode(errors="replace"), newline=None)
    return next(csv.reader(lines, delimiter="\t" if ".tsv" in name[-7:] else ","))
